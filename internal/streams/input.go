package streams

import (
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
)

const (
	// maxLead is how much of stdin is kept for the slowest reader, so that it does not hold up the others.
	maxLead = 16 << 20
	// pieceOverhead is about what keeping a piece costs beyond its bytes.
	pieceOverhead = 64
	// typedAhead is how long the first typed line is left for the shell, unless a rank is seen to want it.
	typedAhead = 3 * time.Second
	// ctrlD is what a terminal has in place of a close.
	ctrlD = 4
)

// Input passes stdin to the ranks that read it, where they cannot simply inherit it.
//
// Invariant: each [msg.Input] gets one [msg.InputTaken], as soon as no reader is maxLead behind.
type Input struct {
	loop       loop.Loop
	report     func(msg.Report)
	passesKeys bool // Input comes key by key, as under -interactive, and not by lines.

	readers    []*Reader
	owesAnswer bool
}

// NewInput returns an Input that has no readers.
func NewInput(l loop.Loop, passesKeys bool, report func(msg.Report)) *Input {
	return &Input{loop: l, passesKeys: passesKeys, report: report}
}

// Add gives a rank all input from now on.
func (in *Input) Add(end WriteEnd) *Reader {
	r := &Reader{input: in, end: end}
	in.readers = append(in.readers, r)
	return r
}

// Obey carries out the order.
func (in *Input) Obey(order msg.Input) {
	if order.Offer {
		in.awaitDemand(in.loop.Now().Add(typedAhead))
		return
	}
	for _, r := range in.readers {
		r.add(order.Data)
	}
	in.owesAnswer = true
	in.answerIfRoom()
}

func (in *Input) awaitDemand(until time.Time) {
	const period = 10 * time.Millisecond
	if in.loop.Now().Before(until) && !slices.ContainsFunc(in.readers, (*Reader).wantsInput) {
		in.loop.After(period, func() { in.awaitDemand(until) })
		return
	}
	in.owesAnswer = true
	in.answerIfRoom()
}

func (in *Input) answerIfRoom() {
	if !in.owesAnswer || slices.ContainsFunc(in.readers, func(r *Reader) bool { return r.behind >= maxLead }) {
		return
	}
	in.owesAnswer = false
	in.readers = slices.DeleteFunc(in.readers, func(r *Reader) bool { return r.isClosed })
	in.report(msg.InputTaken{Readers: len(in.readers)})
}

// A Reader is one rank's stdin.
type Reader struct {
	input    *Input
	end      WriteEnd
	pieces   [][]byte // are shared with the other readers; an empty one closes a pipe
	behind   int      // what the pieces cost, in bytes
	isClosed bool
}

// Close drops what the rank has not read. A second call does nothing.
func (r *Reader) Close() {
	r.close()
	r.input.answerIfRoom()
}

func (r *Reader) wantsInput() bool { return !r.isClosed && r.end.WantsInput() }

func (r *Reader) add(piece []byte) {
	if r.isClosed {
		return
	}
	if r.end.IsTerminal() && r.wasEndedByCtrlD(piece) {
		piece = append(slices.Clip(piece), ctrlD)
	}
	r.pieces = append(r.pieces, piece)
	r.behind += len(piece) + pieceOverhead
	r.write()
}

// wasEndedByCtrlD is true of the end of the input, and of a typed line that has no line feed.
func (r *Reader) wasEndedByCtrlD(piece []byte) bool {
	return len(piece) == 0 || (piece[len(piece)-1] != '\n' && !r.input.passesKeys && r.end.ReadsLines())
}

func (r *Reader) write() {
	for len(r.pieces) > 0 {
		n, err := r.end.Write(r.pieces[0])
		if errors.Is(err, ErrNotReady) {
			r.await(r.writeMore)
			return
		}
		if n == 0 { // The input has ended, or the rank has closed its stdin.
			r.close()
			return
		}
		r.drop(n)
	}
	r.await(nil)
}

func (r *Reader) writeMore() {
	r.write()
	r.input.answerIfRoom()
}

// drop forgets bytes of the first piece that have been written.
func (r *Reader) drop(written int) {
	r.behind -= written
	r.pieces[0] = r.pieces[0][written:]
	if len(r.pieces[0]) == 0 {
		r.pieces[0] = nil
		r.pieces = r.pieces[1:]
		r.behind -= pieceOverhead
	}
}

func (r *Reader) await(ready func()) {
	if err := r.end.Await(ready); err != nil {
		r.close()
	}
}

func (r *Reader) close() {
	if !r.isClosed {
		r.end.Close()
		r.isClosed, r.pieces, r.behind = true, nil, 0
	}
}
