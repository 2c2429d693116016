package spec

import (
	"strconv"
	"strings"
)

// A LocalStep says when the ranks that mpiexec forks are to have a task of a Slurm step beside them. That task passes on the
// signals of scancel and of sbatch --signal, which go only to steps.
type LocalStep uint8

// These are the occasions.
const (
	NoLocalStep       LocalStep = iota
	LocalStepAlways             // mpiexec runs in a batch script.
	LocalStepIfRemote           // mpiexec is in a step itself, so only a job that starts one anyway joins that.
)

// HostPattern writes names in Slurm's short form, such as n[08-10,03],gpu1. Their order is kept.
func HostPattern(names []string) string {
	var parts []string
	for len(names) > 0 {
		stem, _ := splitNumber(names[0])
		var numbers []string
		for _, name := range names {
			other, number := splitNumber(name)
			if other != stem || number == "" {
				break
			}
			numbers = append(numbers, number)
		}
		if len(numbers) < 2 {
			parts, names = append(parts, names[0]), names[1:]
		} else {
			parts, names = append(parts, stem+"["+paddedRanges(numbers)+"]"), names[len(numbers):]
		}
	}
	return strings.Join(parts, ",")
}

// splitNumber cuts off the digits at the end of a name, unless they are too many for a range.
func splitNumber(name string) (stem, number string) {
	const mostDigits = 9
	stem = strings.TrimRight(name, "0123456789")
	if len(name)-len(stem) > mostDigits {
		return name, ""
	}
	return stem, name[len(stem):]
}

// paddedRanges is [Ranges] for numbers in any order, whose leading zeros count. A range has the width of its first number.
func paddedRanges(numbers []string) string {
	var parts []string
	for len(numbers) > 0 {
		first, _ := strconv.Atoi(numbers[0]) // They are digits.
		length := 1
		for length < len(numbers) && numbers[length] == padded(first+length, len(numbers[0])) {
			length++
		}
		part := numbers[0]
		if length > 1 {
			part += "-" + numbers[length-1]
		}
		parts, numbers = append(parts, part), numbers[length:]
	}
	return strings.Join(parts, ",")
}

func padded(number, width int) string {
	digits := strconv.Itoa(number)
	return strings.Repeat("0", max(width-len(digits), 0)) + digits
}

// TaskCounts writes the ranks of each host in Slurm's short form, such as 2,1(x3).
func TaskCounts(counts []int) string {
	var parts []string
	for len(counts) > 0 {
		times := 1
		for times < len(counts) && counts[times] == counts[0] {
			times++
		}
		part := strconv.Itoa(counts[0])
		if times > 1 {
			part += "(x" + strconv.Itoa(times) + ")"
		}
		parts, counts = append(parts, part), counts[times:]
	}
	return strings.Join(parts, ",")
}

// ComponentSuffix ends the names of the variables that describe one component of a heterogeneous job. Its number follows.
const ComponentSuffix = "_HET_GROUP_"
