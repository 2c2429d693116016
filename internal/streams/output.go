package streams

import (
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/muster/muster/internal/msg"
)

const (
	// usualPipe is as much as a pipe usually holds.
	usualPipe = 64 << 10
	// largestPipe is the most that a pipe holds, unless root has raised fs.pipe-max-size.
	largestPipe = 1 << 20
)

// Output reads the ranks' stdout and stderr, as fast as the job gives credit for each.
//
// Invariant: an open stream is awaited, among the stalled, or held. Its last report has no data.
type Output struct {
	report func(msg.Report)
	ended  func()
	buffer []byte // made at the first read

	open    map[*Stream]bool
	byName  map[streamName][]*Stream // A rank's terminal and its stderr have one name.
	held    int                      // how many are
	credits [msg.Streams]int
	stalled [msg.Streams][]*Stream // have something to read and no credit; the longest waiting is first
	added   int
	total   int
	stalls  int
}

type streamName struct {
	proc msg.Proc
	kind msg.Stream
}

// NewOutput takes the function to call whenever the last open stream has ended.
func NewOutput(report func(msg.Report), ended func()) *Output {
	return &Output{
		report: report, ended: ended, open: map[*Stream]bool{}, byName: map[streamName][]*Stream{},
		credits: [...]int{msg.OutputWindow, msg.OutputWindow},
	}
}

// Add starts to read one output of one rank.
func (o *Output) Add(proc msg.Proc, kind msg.Stream, end ReadEnd) *Stream {
	o.added++
	s := &Stream{output: o, serial: o.added, streamName: streamName{proc, kind}, end: end}
	o.open[s] = true
	o.byName[s.streamName] = append(o.byName[s.streamName], s)
	s.await(s.readOnce)
	return s
}

// Credit carries out the order of that name.
func (o *Output) Credit(order msg.Credit) {
	kind := order.Stream
	o.credits[kind] += order.Bytes
	for len(o.stalled[kind]) > 0 && o.credits[kind] > 0 {
		s := o.stalled[kind][0]
		o.stalled[kind] = o.stalled[kind][1:]
		s.isStalled = false
		s.resume()
	}
}

// Hold carries out [msg.HoldOutput].
func (o *Output) Hold(order msg.HoldOutput) {
	for _, s := range slices.Clone(o.byName[streamName{order.Proc, order.Stream}]) {
		if s.isHeld == order.IsHeld {
			continue
		}
		s.isHeld = order.IsHeld
		if s.isHeld {
			o.held++
			o.stalls++
			s.await(nil)
		} else {
			o.held--
			s.resume()
		}
	}
}

// Discard lets every stream be read to its end, without credit. It is for when nobody takes the reports any more.
func (o *Output) Discard() {
	for name := range o.byName {
		o.Hold(msg.HoldOutput{Proc: name.proc, Stream: name.kind})
	}
	for kind := range o.credits {
		o.Credit(msg.Credit{Stream: msg.Stream(kind), Bytes: math.MaxInt / 2})
	}
}

// Seal has each stream end once it is empty, since whoever still holds its other end is not the job's to wait for.
func (o *Output) Seal() {
	for _, s := range slices.SortedFunc(maps.Keys(o.open), func(a, b *Stream) int { return a.serial - b.serial }) {
		s.isSealed, s.remaining = true, largestPipe
		s.Flush()
	}
}

// HasEnded reports whether no stream is open.
func (o *Output) HasEnded() bool { return len(o.open) == 0 }

// IsStalled reports whether some stream waits for its reader.
func (o *Output) IsStalled() bool {
	return o.held+len(o.stalled[msg.Stdout])+len(o.stalled[msg.Stderr]) > 0
}

// Stalls returns how often a stream has had to.
func (o *Output) Stalls() int { return o.stalls }

// Total returns how many bytes have been read.
func (o *Output) Total() int { return o.total }

// StillWritable returns the streams whose other end some process has open, by the names that /proc gives those ends.
func (o *Output) StillWritable() (pipes, terminals []string) {
	for s := range o.open {
		name, isTerminal := s.end.OtherEnd()
		if isTerminal {
			terminals = append(terminals, name)
		} else if name != "" {
			pipes = append(pipes, name)
		}
	}
	return pipes, terminals
}

// A Stream is one output of one rank. It may outlive the rank.
type Stream struct {
	output *Output
	serial int // keeps the order of sealing the same from run to run
	streamName
	end ReadEnd

	isStalled bool
	isHeld    bool
	isSealed  bool
	remaining int // the most that it may still yield, once it is sealed
}

// Flush passes on what has been written so far, as far as there is credit.
func (s *Stream) Flush() {
	for more := true; more; {
		more = s.read()
	}
}

func (s *Stream) readOnce() { s.read() }

// read passes on one piece, and reports whether there may be another.
func (s *Stream) read() (more bool) {
	o := s.output
	if !o.open[s] || s.isStalled || s.isHeld {
		return false
	}
	if o.credits[s.kind] <= 0 {
		s.stall()
		return false
	}
	if o.buffer == nil {
		o.buffer = make([]byte, usualPipe)
	}
	// It takes all that is there, whatever the credit: where a piece ends tells a prompt from a full buffer.
	n, err := s.end.Read(o.buffer)
	if errors.Is(err, ErrNotReady) && !s.isSealed {
		return false
	}
	if n > 0 {
		o.credits[s.kind] -= n
		o.total += n
		s.remaining -= n
		o.report(msg.Output{Proc: s.proc, Stream: s.kind, Data: o.buffer[:n]})
	}
	if n == 0 || (s.isSealed && s.remaining <= 0) {
		s.close()
		return false
	}
	return true
}

func (s *Stream) stall() {
	o := s.output
	s.await(nil)
	if o.open[s] {
		s.isStalled = true
		o.stalled[s.kind] = append(o.stalled[s.kind], s)
		o.stalls++
	}
}

func (s *Stream) resume() {
	if !s.output.open[s] || s.isStalled || s.isHeld {
		return
	}
	s.await(s.readOnce)
	if s.isSealed {
		s.Flush()
	} else {
		s.read()
	}
}

// await closes the stream if it fails.
func (s *Stream) await(ready func()) {
	if err := s.end.Await(ready); err != nil {
		s.output.report(msg.Broken{Cause: "cannot read the output of " + s.proc.String() + ": " + err.Error()})
		s.close()
	}
}

func (s *Stream) close() {
	o := s.output
	s.end.Close()
	delete(o.open, s)
	o.byName[s.streamName] = slices.DeleteFunc(o.byName[s.streamName], func(other *Stream) bool { return other == s })
	if len(o.byName[s.streamName]) == 0 {
		delete(o.byName, s.streamName)
	}
	if s.isHeld {
		o.held--
	}
	o.report(msg.Output{Proc: s.proc, Stream: s.kind})
	if o.HasEnded() {
		o.ended()
	}
}
