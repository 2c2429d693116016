package hostlist

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/spec"
)

var errTooManyHosts = fmt.Errorf("more hosts than the limit of %d", spec.MaxHosts)

// A piece is a text in a pattern, and the numbers of the range that follows it.
type piece struct {
	text    string
	numbers []string
	next    int // next is the index of the number for the next name.
}

// expand returns the names that one of Slurm's patterns stands for, such as r[1-2]n[08-10,3]-ib. Their count and
// length are checked before any is made.
func expand(pattern string) ([]string, error) {
	var pieces []*piece
	count, length, rest := 1, 0, pattern
	for length <= maxName {
		text, after, hasRange := strings.Cut(rest, "[")
		if !hasRange {
			break
		}
		ranges, after, isClosed := strings.Cut(after, "]")
		if !isClosed {
			return nil, fmt.Errorf("%s has a [ without a ]", quote(pattern))
		}
		numbers, widest, err := numbersIn(ranges, spec.MaxHosts/count)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", quote(pattern), err)
		}
		pieces = append(pieces, &piece{text: text, numbers: numbers})
		count *= len(numbers)
		length += len(text) + widest
		rest = after
	}
	if length+len(rest) > maxName {
		return nil, fmt.Errorf("%s is longer than the limit of %d bytes", quote(pattern), maxName)
	}
	if pieces == nil {
		return []string{pattern}, nil
	}
	return combine(pieces, rest, count), nil
}

// combine keeps Slurm's order: the last range changes fastest, and then the others from the first on.
func combine(pieces []*piece, suffix string, count int) []string {
	last := len(pieces) - 1
	fastestFirst := slices.Concat(pieces[last:], pieces[:last])
	names := make([]string, count)
	var name []byte
	for i := range names {
		name = name[:0]
		for _, p := range pieces {
			name = append(append(name, p.text...), p.numbers[p.next]...)
		}
		names[i] = string(name) + suffix
		for _, p := range fastestFirst {
			p.next = (p.next + 1) % len(p.numbers)
			if p.next > 0 {
				break
			}
		}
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
