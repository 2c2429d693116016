package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/spec"
)

const (
	partNames    = "hwthread, core, l1cache to l5cache, numa, socket or machine"
	lastCache    = 5
	lastICache   = 3
	deviceAdvice = "binding near a device is not supported; use -gpus-per-proc with -bind-to, or list the CPUs with -bind-to user:LIST"
	maxLists     = 1 << 16
)

var errTooManyLists = fmt.Errorf("more entries than the limit of %d", maxLists)

func number(text string, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("not a whole number from 1 to %d", most)
	}
	return n, nil
}

func modifiers(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ':' || r == ',' })
}

// InFull returns the one of some lower-case words that a text is, or is the start of, as Open MPI 5 allows. Otherwise it returns
// the text in lower case.
func InFull(text, words string) string {
	const shortest = 2
	text = strings.ToLower(text)
	all := strings.Fields(words)
	longer := slices.DeleteFunc(slices.Clone(all), func(word string) bool { return !strings.HasPrefix(word, text) })
	if len(text) < shortest || len(longer) != 1 || slices.Contains(all, text) {
		return text
	}
	return longer[0]
}

// span reads the name of a part, and its count if that is the first of the words. It returns the other words.
func span(name string, words []string, otherChoices string) (s spec.Span, rest []string, err error) {
	s = spec.Span{Part: partNamed(name), Count: 1}
	isDevice := func(kind string) bool { return strings.HasPrefix(name, kind) }
	switch {
	case s.Part == "" && slices.ContainsFunc([]string{"pci", "gpu", "ib", "en", "eth", "hfi", "hsn", "dist"}, isDevice):
		return s, nil, errors.New(deviceAdvice)
	case s.Part == "":
		return s, nil, fmt.Errorf("not %s, %s", otherChoices, partNames)
	case len(words) > 0 && strings.ContainsAny(words[0][:1], "-0123456789"):
		s.Count, err = number(words[0], spec.MaxCPUs)
		if err != nil {
			return s, nil, fmt.Errorf("%s is %w", words[0], err)
		}
		words = words[1:]
	}
	return s, words, nil
}

// partNamed returns the part that Hydra or Open MPI calls by that name, or "".
func partNamed(name string) spec.Part {
	name = InFull(name, "hwthread core numa socket package machine l1cache l2cache l3cache")
	switch part := spec.Part(name); part {
	case spec.Thread, spec.Core, spec.NUMA, spec.Socket, spec.Machine:
		return part
	case "package":
		return spec.Socket
	case "numanode":
		return spec.NUMA
	case "board":
		return spec.Machine
	}
	asData := strings.NewReplacer("dcache", "cache", "ucache", "cache").Replace(name)
	for level := 1; level <= lastCache; level++ {
		if data := spec.Cache(level, false); asData == string(data) {
			return data
		} else if code := spec.Cache(level, true); name == string(code) && level <= lastICache {
			return code
		}
	}
	return ""
}

// inOrder reads a list such as 4,0-2, and keeps its order and its repeats.
func inOrder(list string) (numbers []int, err error) {
	for item := range strings.SplitSeq(list, ",") {
		cpus, err := spec.ParseCPUs(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, cpus...)
		if len(numbers) > maxLists {
			return nil, errTooManyLists
		}
	}
	return numbers, nil
}

// eachRanks reads the CPUs of each rank in turn.
func eachRanks(text, separator string, read func(string) ([]int, error)) (lists [][]int, err error) {
	for entry := range strings.SplitSeq(text, separator) {
		cpus, err := read(strings.TrimSpace(entry))
		if err != nil {
			return nil, err
		}
		lists = append(lists, cpus)
		if len(lists) > maxLists {
			return nil, errTooManyLists
		}
	}
	return lists, nil
}

// parseMask reads a hexadecimal number whose bits are CPUs.
func parseMask(text string) (cpus []int, err error) {
	const bitsPerDigit = 4
	digits := strings.TrimPrefix(strings.ToLower(text), "0x")
	isMask := strings.Trim(digits, "0123456789abcdef") == "" && len(digits)*bitsPerDigit <= spec.MaxCPUs
	for cpu := 0; isMask && cpu < len(digits)*bitsPerDigit; cpu++ {
		digit := strings.IndexByte("0123456789abcdef", digits[len(digits)-1-cpu/bitsPerDigit])
		if digit&(1<<(cpu%bitsPerDigit)) != 0 {
			cpus = append(cpus, cpu)
		}
	}
	if cpus == nil {
		return nil, fmt.Errorf("%.80q is not a hexadecimal mask of CPUs", text)
	}
	return cpus, nil
}
