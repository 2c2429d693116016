package sys

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// MaxStderrLine is how many bytes of a line a [StderrTail] keeps.
const MaxStderrLine = 300

// A StderrTail is a child's stderr, of which it keeps what may explain a failure: the last lines, or the first line of a
// Go program's crash, since the stacks that follow say less. It is for one goroutine at a time. The zero value keeps one line.
type StderrTail struct {
	// Keep is how many different lines to keep, if more than one.
	Keep int
	// Filter, unless it is nil, gets each whole line without its line feed, and reports whether the line counts.
	Filter func(line string) bool

	partial      []byte
	lines        []string
	crashed      bool
	lacksThreads bool
}

// Write never fails.
func (t *StderrTail) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		text, isWhole := bytes.CutSuffix(piece, []byte("\n"))
		t.partial = append(t.partial, text[:min(len(text), MaxStderrLine-len(t.partial))]...)
		if isWhole {
			t.endLine()
		}
	}
	return len(data), nil
}

func (t *StderrTail) endLine() {
	raw := string(t.partial)
	t.partial = t.partial[:0]
	if t.Filter != nil && !t.Filter(raw) {
		return
	}
	line := strings.TrimSpace(raw)
	lacksThreads := strings.Contains(line, "runtime: failed to create new OS thread")
	t.lacksThreads = t.lacksThreads || lacksThreads
	if !t.crashed && (lacksThreads || startsCrash(line)) {
		t.lines = []string{line}
		t.crashed = true
	}
	t.Add(line)
}

// startsCrash knows how Go's runtime begins its report, as in "SIGQUIT: quit".
func startsCrash(line string) bool {
	kind, _, _ := strings.Cut(line, ": ")
	return kind == "panic" || kind == "fatal error" || unix.SignalNum(kind) != 0
}

// Add takes in a line that is neither filtered nor taken for a crash.
func (t *StderrTail) Add(line string) { t.lines = t.with(line) }

func (t *StderrTail) with(line string) []string {
	line = strings.TrimSpace(line)
	if t.crashed || line == "" || slices.Contains(t.lines, line) {
		return t.lines
	}
	dropped := max(0, len(t.lines)+1-max(t.Keep, 1))
	return append(slices.Clone(t.lines[dropped:]), line)
}

// Reset forgets the lines so far.
func (t *StderrTail) Reset() { *t = StderrTail{Keep: t.Keep, Filter: t.Filter} }

// LacksThreads reports whether the child is a Go program that has crashed for want of a thread. No reserve can save one
// that starts when the limit on processes is all but reached.
func (t *StderrTail) LacksThreads() bool { return t.lacksThreads }

// String returns what it has kept, as one line. It is empty if the child has said nothing.
func (t *StderrTail) String() string { return strings.Join(t.with(string(t.partial)), "; ") }
