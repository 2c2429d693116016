package hostlist

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/spec"
)

var errTooManyHosts = fmt.Errorf("more hosts than the limit of %d", spec.MaxHosts)

// expand returns the names that one of Slurm's patterns stands for, such as r[1-2]n[08-10,3]-ib. The last range turns
// fastest. Count and length are checked before any name is made.
func expand(pattern string) ([]string, error) {
	var pieces [][]string // the choices for each
	count, length := 1, 0
	for rest := pattern; rest != ""; {
		text, after, hasRange := strings.Cut(rest, "[")
		if strings.Contains(text, "]") {
			return nil, fmt.Errorf("%s has a ] without a [", quote(pattern))
		}
		pieces, length, rest = append(pieces, []string{text}), length+len(text), after
		if hasRange {
			ranges, after, isClosed := strings.Cut(rest, "]")
			if !isClosed {
				return nil, fmt.Errorf("%s has a [ without a ]", quote(pattern))
			}
			numbers, widest, err := numbersIn(ranges, spec.MaxHosts/count)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", quote(pattern), err)
			}
			pieces, count, length, rest = append(pieces, numbers), count*len(numbers), length+widest, after
		}
		if length > maxName {
			return nil, fmt.Errorf("%s is longer than the limit of %d bytes", quote(pattern), maxName)
		}
	}
	return combine(make([]string, 0, count), make([]byte, 0, length), pieces), nil
}

func combine(names []string, prefix []byte, pieces [][]string) []string {
	if len(pieces) == 0 {
		return append(names, string(prefix))
	}
	for _, choice := range pieces[0] {
		names = combine(names, append(prefix, choice...), pieces[1:])
	}
	return names
}

// numbersIn reads 08-10,3. Each number is padded to the width of the first of its range.
func numbersIn(ranges string, most int) (numbers []string, widest int, err error) {
	const maxDigits = 18
	for item := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 63)
		last, lastErr := strconv.ParseUint(to, 10, 63)
		switch {
		case firstErr != nil || lastErr != nil || first > last || len(from) > maxDigits:
			return nil, 0, fmt.Errorf("%s is not a number or an ascending range", quote(item))
		case last-first >= uint64(most-len(numbers)):
			return nil, 0, errTooManyHosts
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
		widest = max(widest, len(numbers[len(numbers)-1]))
	}
	return numbers, widest, nil
}
