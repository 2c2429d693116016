package node

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// mostInPipe is the most that a pipe holds, unless root has raised fs.pipe-max-size.
const mostInPipe = 1 << 20

// output reads the ranks' stdout and stderr, as fast as the job gives credit for each.
type output struct {
	node    *Node
	open    map[*stream]bool
	credits [msg.Streams]int
	stalled [msg.Streams][]*stream // that have something to read and no credit, first come first
	total   int                    // bytes read
	heldUp  bool                   // set whenever a stream stalls
}

// A stream is the node's end of one output of one rank. It may outlive the rank.
type stream struct {
	*output
	proc    msg.Proc
	kind    msg.Stream
	fd      int
	watch   *ioloop.Watch
	waiting bool // among the stalled

	// A sealed stream ends when it is empty, since whoever still holds its other end is not the job's to wait for.
	sealed    bool
	remaining int // the most that it may still yield, if sealed
}

func newOutput(n *Node) output {
	return output{node: n, open: map[*stream]bool{}, credits: [...]int{msg.OutputWindow, msg.OutputWindow}}
}

// add takes over fd, even if it fails.
func (o *output) add(proc msg.Proc, kind msg.Stream, fd int) (*stream, error) {
	s := &stream{output: o, proc: proc, kind: kind, fd: fd}
	var err error
	if s.watch, err = o.node.IO.Watch(fd, ioloop.Readable, func(ioloop.Events) { s.read() }); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	o.node.descriptors.take(1)
	o.open[s] = true
	return s, nil
}

func (o *output) credit(kind msg.Stream, bytes int) {
	o.credits[kind] += bytes
	for len(o.stalled[kind]) > 0 && o.credits[kind] > 0 {
		s := o.stalled[kind][0]
		o.stalled[kind] = o.stalled[kind][1:]
		s.waiting = false
		if s.setWatched(true) && s.read() && s.sealed {
			s.flush()
		}
	}
}

func (o *output) isStalled() bool { return len(o.stalled[msg.Stdout])+len(o.stalled[msg.Stderr]) > 0 }

// stillWritable returns the streams whose other end some process has open, by the names that /proc gives those ends.
func (o *output) stillWritable() (pipes, terminals []string) {
	for s := range o.open {
		if sys.HungUp(s.fd) {
			continue
		}
		if name, isTerminal := sys.OtherEnd(s.fd); isTerminal {
			terminals = append(terminals, name)
		} else if name != "" {
			pipes = append(pipes, name)
		}
	}
	return pipes, terminals
}

func (o *output) seal() {
	for s := range o.open {
		s.sealed, s.remaining = true, mostInPipe
		s.flush()
	}
}

// flush reads until the stream is empty or out of credit.
func (s *stream) flush() {
	for more := true; more; {
		more = s.read()
	}
}

// read passes on one piece, and reports whether there may be another.
func (s *stream) read() bool {
	if !s.open[s] || s.waiting {
		return false
	}
	if s.credits[s.kind] <= 0 {
		if s.setWatched(false) {
			s.waiting, s.heldUp, s.stalled[s.kind] = true, true, append(s.stalled[s.kind], s)
		}
		return false
	}
	// It takes all that is there, whatever the credit: where a piece ends tells a prompt from a full buffer.
	buffer := s.node.readBuffer[:]
	n, err := ioloop.Read(s.fd, buffer)
	if errors.Is(err, unix.EAGAIN) && !s.sealed {
		return false
	}
	if n > 0 {
		s.credits[s.kind] -= n
		s.total += n
		s.remaining -= n
		s.node.report(msg.Output{Proc: s.proc, Stream: s.kind, Data: buffer[:n]})
	}
	if n == 0 || (s.sealed && s.remaining <= 0) {
		s.close()
		return false
	}
	return true
}

// setWatched reports whether the stream is still open.
func (s *stream) setWatched(watched bool) bool {
	var events ioloop.Events
	if watched {
		events = ioloop.Readable
	}
	if err := s.watch.Set(events); err != nil {
		s.node.report(msg.Broken{Cause: "cannot read the output of " + s.proc.String() + ": " + err.Error()})
		s.close()
	}
	return s.open[s]
}

func (s *stream) close() {
	s.watch.Close()
	delete(s.open, s)
	s.node.descriptors.release(1)
	s.node.report(msg.Output{Proc: s.proc, Stream: s.kind})
	if len(s.open) == 0 {
		s.node.outputEnded()
	}
}
