package node

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// maxLead is how much of stdin is kept for the slowest reader, so that it does not hold up the others.
const maxLead = 16 << 20

// pieceOverhead is about what keeping a piece costs beyond its bytes.
const pieceOverhead = 64

// typedAhead is how long the first typed line is left for the shell, unless a rank is seen to want it.
const typedAhead = 3 * time.Second

// ctrlD is what a terminal has in place of a close.
const ctrlD = 4

// input passes stdin to the ranks that read it, where they cannot simply inherit it.
type input struct {
	node    *Node
	readers []*reader
	owed    bool // the job waits for InputTaken
}

// A reader is the node's end of one rank's stdin.
type reader struct {
	*input
	fd       int // -1 once it is closed
	watch    *ioloop.Watch
	terminal bool
	pieces   [][]byte // shared with the other readers; an empty one closes a pipe
	behind   int      // their bytes
}

// stdinOf says what a rank's stdin is.
func (n *Node) stdinOf(r *rank) keeper.Input {
	switch options := n.options; {
	case r.proc.Group > 0 || !options.Stdin.Has(r.proc.Rank):
		return keeper.NoInput
	case !options.RelaysStdin(r.group.Size):
		return keeper.InheritedInput
	case options.Terminal.Stdin && options.Interactive:
		return keeper.ControllingInput
	case options.Terminal.Stdin && (r.group.terminals || options.Stdin.Count(r.group.Size) == 1):
		return keeper.TypedInput
	default:
		return keeper.PipedInput
	}
}

// open takes over fd, even if it fails.
func (in *input) open(fd int, terminal bool) (*reader, error) {
	r := &reader{input: in, fd: fd, terminal: terminal}
	var err error
	if r.watch, err = in.node.IO.Watch(fd, 0, func(ioloop.Events) { r.write(); in.askIfRoom() }); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	in.node.descriptors.take(1)
	in.readers = append(in.readers, r)
	return r, nil
}

func (in *input) obey(order msg.Input) {
	if order.Offer {
		in.awaitDemand(time.Now().Add(typedAhead))
	} else {
		in.add(order.Data)
	}
}

func (in *input) awaitDemand(until time.Time) {
	const period = 10 * time.Millisecond
	if time.Now().Before(until) && !slices.ContainsFunc(in.readers, (*reader).wantsInput) {
		in.node.IO.After(period, func() { in.awaitDemand(until) })
		return
	}
	in.owed = true
	in.askIfRoom()
}

func (r *reader) wantsInput() bool { return r.fd >= 0 && sys.WantsInput(r.fd) }

func (in *input) add(data []byte) {
	for _, r := range in.readers {
		piece := data
		// A typed line without a line feed was ended by Ctrl-D, and needs it again.
		if r.terminal && (len(data) == 0 || (data[len(data)-1] != '\n' && !in.node.options.Interactive && sys.ReadsLines(r.fd))) {
			piece = append(slices.Clip(data), ctrlD)
		}
		if r.fd >= 0 {
			r.pieces, r.behind = append(r.pieces, piece), r.behind+len(piece)+pieceOverhead
			r.write()
		}
	}
	in.owed = true
	in.askIfRoom()
}

func (in *input) askIfRoom() {
	if !in.owed || slices.ContainsFunc(in.readers, func(r *reader) bool { return r.behind >= maxLead }) {
		return
	}
	in.owed, in.readers = false, slices.DeleteFunc(in.readers, func(r *reader) bool { return r.fd < 0 })
	in.node.report(msg.InputTaken{Readers: len(in.readers)})
}

func (r *reader) write() {
	var events ioloop.Events
	for len(r.pieces) > 0 && r.fd >= 0 {
		n, err := unix.Write(r.fd, r.pieces[0])
		if errors.Is(err, unix.EAGAIN) && (!r.terminal || !sys.HungUp(r.fd)) { // a terminal that nobody has open is always ready, and yet full
			events = ioloop.Writable
			break
		} else if n <= 0 { // the end of the input, or the rank has closed its stdin
			r.close()
			return
		}
		r.behind -= n
		if r.pieces[0] = r.pieces[0][n:]; len(r.pieces[0]) == 0 {
			r.pieces[0], r.pieces, r.behind = nil, r.pieces[1:], r.behind-pieceOverhead
		}
	}
	if r.fd >= 0 && r.watch.Set(events) != nil {
		r.close()
	}
}

func (r *reader) close() {
	if r.fd >= 0 {
		r.watch.Close()
		r.fd, r.pieces, r.behind = -1, nil, 0
		r.node.descriptors.release(1)
	}
}
