package streams

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

const (
	// maxLead is how much of stdin is kept for the slowest reader, so that it does not hold up the others.
	maxLead = 16 << 20
	// soleLead is that for the job's only reader. What it never reads from a pipe is lost to the caller, so this is small.
	soleLead = 64 << 10
	// pieceOverhead is about what keeping a piece costs beyond its bytes.
	pieceOverhead = 64
	// typedAhead is how long the first typed line is left for the shell, unless a rank is seen to want it.
	typedAhead = 3 * time.Second
	// ctrlD is what a terminal has in place of a close.
	ctrlD = 4
)

// Input passes stdin to the ranks that read it, where they cannot simply inherit it. It counts how far they have read, so
// that the job can give the rest back.
//
// Invariant: each [msg.Input] gets one [msg.InputTaken], in order, as soon as no reader is a whole lead behind its end.
// A lent piece is the only one on its way, and is answered when it has been read.
type Input struct {
	loop    loop.Loop
	report  func(msg.Report)
	options spec.Node
	lead    int

	readers    []*Reader  // the latest of each rank
	received   int        // bytes
	furthest   int        // of those, how many some rank is known to have read
	loan       loop.Timer // runs while a lent piece has not been read
	unanswered []int      // what each piece costs that is owed an answer, oldest first
}

// NewInput returns an Input that has no readers.
func NewInput(l loop.Loop, options spec.Node, report func(msg.Report)) *Input {
	in := &Input{loop: l, options: options, report: report, lead: maxLead}
	if len(options.Stdin.List) == 1 && !options.Terminal.Stdin {
		in.lead = soleLead
	}
	return in
}

// Add gives a rank all input from now on. One that has started again first gets what its last start has left unread.
func (in *Input) Add(proc msg.Proc, end WriteEnd) *Reader {
	r := &Reader{input: in, rank: proc.Rank, end: end, offset: in.received}
	at := slices.IndexFunc(in.readers, func(other *Reader) bool { return other.rank == proc.Rank })
	if at < 0 {
		in.readers = append(in.readers, r)
		return r
	}
	last := in.readers[at]
	in.readers[at] = r
	unread := last.takeBack()
	if last.hasGap {
		in.report(msg.Remark{Text: fmt.Sprintf("%v has missed %d bytes of stdin while it was down", proc, in.received-last.offset)})
		return r
	}
	r.offset = last.offset
	for _, piece := range slices.Concat([][]byte{unread}, last.pieces) {
		if len(piece) > 0 { // The job sends the end of the input again.
			r.add(piece)
		}
	}
	return r
}

// Obey carries out the order.
func (in *Input) Obey(order msg.Input) {
	if order.Offer {
		in.awaitDemand(in.loop.Now().Add(typedAhead))
		return
	}
	isLent := in.options.LendsStdin && in.received < spec.LentInput
	in.received += len(order.Data)
	for _, r := range in.readers {
		r.add(order.Data)
	}
	if isLent {
		in.awaitReading(time.Millisecond)
		return
	}
	in.unanswered = append(in.unanswered, len(order.Data)+pieceOverhead)
	in.answerIfRoom()
}

// awaitReading answers a lent piece once it has been read, or never will be. Linux has no event for a pipe that runs empty.
func (in *Input) awaitReading(pause time.Duration) {
	const longestPause = 100 * time.Millisecond
	if slices.ContainsFunc(in.readers, func(r *Reader) bool { return !r.isClosed && (len(r.pieces) > 0 || r.end.Unread() > 0) }) {
		in.loan = in.loop.After(pause, func() { in.awaitReading(min(2*pause, longestPause)) })
		return
	}
	in.answer()
}

// Close is for when the ranks are gone. It returns how many bytes the one that has got furthest has read.
func (in *Input) Close() (read int) {
	for _, r := range in.readers {
		r.takeBack()
	}
	in.readers, in.unanswered = nil, nil
	in.loan.Stop()
	return in.furthest
}

func (in *Input) awaitDemand(until time.Time) {
	const period = 10 * time.Millisecond
	if in.loop.Now().Before(until) && !slices.ContainsFunc(in.readers, (*Reader).wantsInput) {
		in.loop.After(period, func() { in.awaitDemand(until) })
		return
	}
	in.unanswered = append(in.unanswered, 0)
	in.answerIfRoom()
}

func (in *Input) answerIfRoom() {
	for len(in.unanswered) > 0 {
		allowed := in.lead
		for _, later := range in.unanswered[1:] {
			allowed += later
		}
		if slices.ContainsFunc(in.readers, func(r *Reader) bool { return !r.isClosed && r.behind >= allowed }) {
			return
		}
		in.unanswered = in.unanswered[1:]
		in.answer()
	}
}

func (in *Input) answer() {
	wanting := 0
	for _, r := range in.readers {
		if !r.isClosed && !r.hasAll {
			wanting++
		}
		if r.offset > in.furthest {
			in.furthest = max(in.furthest, r.offset-r.end.Unread())
		}
	}
	in.report(msg.InputTaken{Readers: wanting, Read: in.furthest})
}

// A Reader is the stdin of one start of one rank.
type Reader struct {
	input *Input
	rank  int
	end   WriteEnd

	offset int      // in the input, of the next byte to write
	pieces [][]byte // are shared with the other readers; an empty one closes a pipe
	behind int      // what the pieces cost, in bytes

	hasAll   bool // The end of the input is among the pieces, or has been written.
	isClosed bool // The rank gets no more. Pieces are kept only if it may start again.
	hasGap   bool // Some have not been kept.
}

// Close is for when the rank has ended. A second call does nothing.
func (r *Reader) Close() {
	r.close()
	r.input.answerIfRoom()
}

func (r *Reader) wantsInput() bool { return !r.isClosed && r.end.WantsInput() }

func (r *Reader) add(piece []byte) {
	switch {
	case r.isClosed && (r.hasGap || r.behind >= maxLead || !r.input.options.RestartsRanks):
		r.pieces, r.hasGap = nil, true
		return
	case r.end.IsTerminal() && r.wasEndedByCtrlD(piece):
		piece = append(slices.Clip(piece), ctrlD)
	case len(piece) == 0:
		r.hasAll = true
	}
	r.pieces = append(r.pieces, piece)
	r.behind += len(piece) + pieceOverhead
	if !r.isClosed {
		r.write()
	}
}

// wasEndedByCtrlD is true of the end of the input, and of a typed line that has no line feed.
func (r *Reader) wasEndedByCtrlD(piece []byte) bool {
	return len(piece) == 0 || (piece[len(piece)-1] != '\n' && !r.input.options.Interactive && r.end.ReadsLines())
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
	r.offset += written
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
		r.isClosed = true
		r.end.EndInput()
	}
}

// takeBack lets go of the rank's stdin, and returns what has been written to it and not read.
func (r *Reader) takeBack() []byte {
	r.close()
	unread := r.end.TakeBack()
	r.offset -= len(unread)
	r.input.furthest = max(r.input.furthest, r.offset)
	return unread
}
