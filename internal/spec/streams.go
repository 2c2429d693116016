package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Output says where the ranks' output goes, and how it is marked.
type Output struct {
	Prefix  Pattern // Prefix starts each line.
	OutFile Pattern // OutFile names the files that replace stdout.
	ErrFile Pattern // ErrFile names the files that replace stderr.
	Tee     bool    // What goes to a file goes to mpiexec's own stream too.
	From    *Ranks  // Only these ranks' output is shown. Nil means all ranks.
	Color   bool    // Prefixes are coloured on a terminal.
	Panes   Ranks   // These ranks have a pane of tmux each, in place of mpiexec's streams.
}

// Ranks is a choice among the ranks of the first group. The zero value is none.
type Ranks struct {
	All  bool
	List []int // List is ascending.
}

// Has reports whether rank is chosen.
func (r Ranks) Has(rank int) bool {
	_, listed := slices.BinarySearch(r.List, rank)
	return r.All || listed
}

// Count returns how many ranks of a group of that size are chosen.
func (r Ranks) Count(size int) int {
	if r.All {
		return size
	}
	return len(r.List)
}

// Numbers lists the chosen ranks of a group of that size.
func (r Ranks) Numbers(size int) []int {
	if !r.All {
		return r.List
	}
	numbers := make([]int, size)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// Ranges writes ascending numbers as 0-2,5.
func Ranges(numbers []int) string {
	var parts []string
	for first := 0; first < len(numbers); {
		last := first
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		part := strconv.Itoa(numbers[first])
		if last > first {
			part += "-" + strconv.Itoa(numbers[last])
		}
		parts = append(parts, part)
		first = last + 1
	}
	return strings.Join(parts, ",")
}

// A Pattern is a text with codes in it: %r rank, %g group, %p node, %h host, %t whole seconds since the start,
// %T the time of day, and %% for a percent sign.
type Pattern string

// An Origin is what the codes of a Pattern stand for.
type Origin struct {
	Rank, Group, Node int
	Host              string
	Start, Now        time.Time
}

// Check refuses a pattern with an unknown code.
func (p Pattern) Check() error {
	for rest := string(p); ; rest = rest[1:] {
		var found bool
		_, rest, found = strings.Cut(rest, "%")
		if !found {
			return nil
		}
		if rest == "" || !strings.ContainsAny(rest[:1], "rgphtT%") {
			return fmt.Errorf("%%%.1s is not one of the codes %%r, %%g, %%p, %%h, %%t, %%T and %%%%", rest)
		}
	}
}

// Append appends a checked pattern with its codes filled in.
func (p Pattern) Append(to []byte, from Origin) []byte {
	for rest := string(p); ; rest = rest[1:] {
		text, after, found := strings.Cut(rest, "%")
		to = append(to, text...)
		rest = after
		if !found {
			return to
		}
		switch rest[0] {
		case 'r':
			to = strconv.AppendInt(to, int64(from.Rank), 10)
		case 'g':
			to = strconv.AppendInt(to, int64(from.Group), 10)
		case 'p':
			to = strconv.AppendInt(to, int64(from.Node), 10)
		case 'h':
			to = append(to, from.Host...)
		case 't':
			to = strconv.AppendInt(to, int64(from.Now.Sub(from.Start)/time.Second), 10)
		case 'T':
			to = from.Now.AppendFormat(to, "2006-01-02T15:04:05.000")
		default:
			to = append(to, '%')
		}
	}
}

// Terminal says which of mpiexec's streams are a terminal that the ranks should see too.
type Terminal struct {
	Stdin, Stdout bool
	Stderr        bool // Stderr is the same terminal as stdout.
	Rows, Columns int
}

// LentInput is how much of a pipe a rank must read under [Node.LendsStdin] before more is read ahead for it. Until then the
// pipe is only copied, a piece at a time, so a rank that reads little or nothing leaves the rest to the caller, as a local one does.
const LentInput = 64 << 10

// RelaysStdin reports whether stdin is read and passed on for a first group of that size, and not simply inherited.
// A rank would be stopped for reading a terminal, and several ranks would each get only a part of anything else.
func (n Node) RelaysStdin(size int) bool {
	readers := n.Stdin.Count(size)
	return n.Singleton == nil && (readers > 1 || (readers == 1 && (n.Terminal.Stdin || n.RemoteStdin)))
}
