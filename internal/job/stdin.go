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

// These set the window, which is how many pieces may be on their way at a time. What is on its way when the ranks stop
// reading is lost to a pipe's next reader, so the window starts at one piece and is earned by reading.
const (
	piecesToWiden = 4       // The ranks read this many for each piece of the window.
	widestWindow  = 16      // More would hold up the orders that queue behind them on a slow link.
	maxCopies     = 1 << 10 // The windows of all nodes together grow no further, since each link queues a copy.
)

// A stdinRelay passes stdin to the nodes whose ranks cannot inherit it.
//
// Invariant: the next piece is asked for when the window has room for it, and some reader is left. Nothing follows an
// offer or the end of the input until every node has taken that.
type stdinRelay struct {
	step  *step
	nodes *nodeTable

	progress  StdinProgress
	targets   []*node // those that have readers
	pieceSize int     // the most that a piece holds; 0 until one has said so

	underway   []passedPiece // oldest first
	settled    int           // pieces that every target has taken
	takenBy    map[*node]int // how many each target has
	hasReaders bool          // as of the last settled piece
	isAsking   bool          // a piece has been asked for, and has not come

	hasPassedData bool
}

// A passedPiece is one that some target has yet to take.
type passedPiece struct {
	hasData bool
	owing   int // targets
	readers int // ranks that are left on the targets that have taken it
}

func (s *stdinRelay) begin(targets []*node) {
	s.targets, s.takenBy, s.hasReaders = targets, map[*node]int{}, true
	for _, n := range targets {
		s.takenBy[n] = 0
	}
	s.askIfRoom()
}

func (s *stdinRelay) passRead(read Read) {
	s.pieceSize = max(s.pieceSize, read.Limit)
	s.pass(msg.Input{Data: read.Data})
}

func (s *stdinRelay) pass(input msg.Input) {
	s.isAsking, s.hasPassedData = false, s.hasPassedData || len(input.Data) > 0
	s.underway = append(s.underway, passedPiece{hasData: len(input.Data) > 0, owing: len(s.targets)})
	for _, n := range s.targets {
		s.nodes.order(n, input)
	}
	s.askIfRoom()
}

func (s *stdinRelay) taken(n *node, report msg.InputTaken) {
	taken, isTarget := s.takenBy[n]
	at := taken - s.settled
	if !isTarget || at < 0 || at >= len(s.underway) { // It answers nothing that it was sent.
		return
	}
	s.noteRead(report.Read)
	s.takenBy[n]++
	piece := &s.underway[at]
	piece.owing--
	piece.readers += report.Readers
	if piece.owing == 0 { // Each node answers in order, so this is the oldest.
		s.hasReaders = piece.readers > 0
		s.underway = s.underway[1:]
		s.settled++
	}
	s.askIfRoom()
}

// addReader is for a rank that has started again, whose node may have reported that no reader is left. One that has moved gets
// only the end of the input, since nobody knows how far it had read.
func (s *stdinRelay) addReader(r *rank) {
	if s.takenBy != nil && !slices.Contains(s.targets, r.node()) {
		if s.hasPassedData {
			s.step.notify(r.String() + " has moved, and gets no more of stdin")
		}
		s.nodes.order(r.node(), msg.Input{})
		return
	}
	s.hasReaders = len(s.targets) > 0
	for i := range s.underway {
		s.underway[i].readers++
	}
	s.askIfRoom()
}

func (s *stdinRelay) askIfRoom() {
	count := len(s.underway)
	hasRoom := count == 0 || (count < s.window() && s.underway[count-1].hasData)
	if hasRoom && s.hasReaders && !s.isAsking {
		s.isAsking = true
		s.step.effects.ReadStdin = true
	}
}

func (s *stdinRelay) window() int {
	if s.pieceSize == 0 || len(s.targets) == 0 {
		return 1
	}
	earned := s.progress.Read / (piecesToWiden * s.pieceSize)
	return max(1, min(earned, widestWindow, maxCopies/len(s.targets)))
}

func (s *stdinRelay) noteRead(bytes int) { s.progress.Read = max(s.progress.Read, bytes) }

func (s *stdinRelay) nodeLost(n *node) {
	if slices.Contains(s.targets, n) {
		s.progress.IsUnsure = true
	}
}

// dropTarget has the other readers go on without a node that is lost.
func (s *stdinRelay) dropTarget(n *node) {
	if at := slices.Index(s.targets, n); at >= 0 {
		s.targets = slices.Delete(s.targets, at, at+1)
		for s.takenBy[n]-s.settled < len(s.underway) {
			s.taken(n, msg.InputTaken{})
		}
		s.hasReaders = s.hasReaders && len(s.targets) > 0
	}
}
