package job

import (
	"slices"

	"github.com/muster/muster/internal/msg"
)

// StdinProgress says how far the ranks of one attempt have read the stdin that is passed on to them.
type StdinProgress struct {
	Read     int  // bytes, by the rank that has got furthest
	IsUnsure bool // A rank on a lost host may have read more.
}

// A stdinRelay passes stdin to the nodes whose ranks cannot inherit it.
//
// Invariant: one piece is on its way at a time. The next is read when every node has taken the last, and some reader is left.
type stdinRelay struct {
	step  *step
	nodes *nodeTable

	progress StdinProgress
	targets  []*node // those that have readers
	owing    int     // targets that have yet to take the present piece
	readers  int     // ranks that are left on the targets that have taken it
	isIdle   bool    // no piece has been asked for, since there was no reader
}

func (s *stdinRelay) begin(targets []*node) {
	s.targets = targets
	s.step.effects.ReadStdin = true
}

func (s *stdinRelay) pass(input msg.Input) {
	s.owing, s.readers = len(s.targets), 0
	for _, n := range s.targets {
		s.nodes.order(n, input)
	}
}

func (s *stdinRelay) taken(report msg.InputTaken) {
	s.noteRead(report.Read)
	s.owing--
	s.readers += report.Readers
	s.step.effects.ReadStdin = s.owing == 0 && s.readers > 0
	s.isIdle = s.owing == 0 && s.readers == 0
}

// addReader is for a rank that has started again, whose node may have reported that no reader is left.
func (s *stdinRelay) addReader() {
	s.readers++
	s.step.effects.ReadStdin = s.isIdle
	s.isIdle = false
}

func (s *stdinRelay) noteRead(bytes int) { s.progress.Read = max(s.progress.Read, bytes) }

func (s *stdinRelay) nodeLost(n *node) {
	if slices.Contains(s.targets, n) {
		s.progress.IsUnsure = true
	}
}
