package job

import "github.com/muster/muster/internal/msg"

// A stdinRelay passes stdin to the nodes whose ranks cannot inherit it.
//
// Invariant: one piece is on its way at a time. The next is read when every node has taken the last, and some reader is left.
type stdinRelay struct {
	step  *step
	nodes *nodeTable

	targets []*node // those that have readers
	owing   int     // targets that have yet to take the present piece
	readers int     // ranks that are left on the targets that have taken it
	isIdle  bool    // no piece has been asked for, since there was no reader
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
