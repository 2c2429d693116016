package console

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
)

// flood is the size of a batch that shows that ranks write as fast as they can. The room that is then made is worth a
// fifth of the time in the benchmark's output row.
const flood = 64 << 10

var errGivenUp = errors.New("the reader takes nothing")

// An outlet is one file that output goes to.
//
// Invariant: what waits in it is bounded. It counts against the credit of its streams, unless it holds its sources.
type outlet struct {
	console    *Console
	name       string
	sink       Sink
	isStandard bool

	// An outlet that only some ranks write to holds those when it is full, so that its reader slows no other.
	holdsSources bool
	held         []*source
	carries      [msg.Streams]bool
	counted      [msg.Streams]int // counted is its share of the backlog.

	merger merger
	wake   time.Time
	timer  loop.Timer // timer wakes the merger at wake.

	spare    []byte     // spare is the last batch, whose memory serves for the next but one.
	authors  []msg.Proc // These ranks have output in the batch that is being written.
	watchdog loop.Timer
	failure  error // After a failure all further output is dropped.

	expected int // expected counts the streams that have yet to end before a pipe is closed. It is 0 if they are not known.
	isEnding bool
}

func compareOutlets(a, b *outlet) int { return strings.Compare(a.name, b.name) }

func (o *outlet) isFull() bool {
	if o.holdsSources && !o.isStandard { // There may be thousands of these.
		return len(o.merger.ready) >= flood
	}
	return len(o.merger.ready) >= fullBacklog
}

func (o *outlet) add(now time.Time, s *source, data []byte) {
	o.merger.add(now, s, data)
	o.flush()
	if o.holdsSources && o.isFull() && !s.isHeld {
		o.held = append(o.held, s)
		o.setHeld(s, true)
	}
}

func (o *outlet) end(now time.Time, s *source) {
	o.merger.end(now, s)
	if o.expected > 0 && s.proc.Group == 0 {
		o.expected--
		o.isEnding = o.expected == 0
	}
	o.flush()
}

func (o *outlet) interject(lines []byte) {
	o.merger.interject(o.console.config.Loop.Now(), lines)
	o.flush()
}

// setHeld tells the node when the first of a stream's outlets holds it, and when the last lets go.
func (o *outlet) setHeld(s *source, isHeld bool) {
	s.isHeld = isHeld
	wasHeld := *s.holds > 0
	if isHeld {
		*s.holds++
	} else {
		*s.holds--
	}
	if wasHeld != (*s.holds > 0) && !s.ended {
		o.console.config.Listener.Pace(s.node, msg.HoldOutput{Proc: s.proc, Stream: s.stream, IsHeld: isHeld})
	}
}

// flush has what the merger has made ready written, and sees that the merger is woken in time.
func (o *outlet) flush() {
	c := o.console
	for _, proc := range o.merger.takeBroken() {
		c.omissions.broken.add(proc)
	}
	if o.failure != nil {
		o.merger.ready = o.merger.ready[:0]
		o.dropped(o.merger.takeAuthors())
	}
	if !c.writing[o] && len(o.merger.ready) > 0 {
		o.beginBatch()
	}
	if o.isEnding && !c.writing[o] && o.merger.held == 0 && o.failure == nil {
		o.isEnding = false
		o.sink.Close()
	}
	o.pace()
	// While the outlet is full its sources are not read, so their silence says nothing.
	if wake := o.merger.wake; !wake.IsZero() && !o.isFull() && (o.timer.Cancel == nil || wake.Before(o.wake)) {
		o.timer.Stop()
		o.wake = wake
		o.timer = c.config.Loop.After(wake.Sub(c.config.Loop.Now()), o.woken)
	}
}

func (o *outlet) pace() {
	if !o.isFull() {
		for _, s := range o.held {
			o.setHeld(s, false)
		}
		o.held = nil
	}
	for stream, carried := range o.carries {
		if carried && !o.holdsSources {
			o.console.credit.backlog[stream] += len(o.merger.ready) - o.counted[stream]
			o.counted[stream] = len(o.merger.ready)
		}
	}
}

// dropped notes whose output is lost for want of a reader. The listener has been told of any other failure.
func (o *outlet) dropped(authors []msg.Proc) {
	if errors.Is(o.failure, errGivenUp) {
		o.console.omissions.drop(o.name, authors...)
	}
}

func (o *outlet) beginBatch() {
	batch := o.merger.ready
	if o.isStandard && len(batch) >= flood { // The buffer grows in one step, and not in append's twenty.
		o.spare = slices.Grow(o.spare[:0], fullBacklog+msg.OutputWindow+2*flood)
	}
	o.merger.ready = o.spare[:0]
	o.spare = batch
	o.authors = o.merger.takeAuthors()
	o.console.writing[o] = true
	o.watchReader()
	o.sink.Write(batch, o.wrote)
}

func (o *outlet) woken() {
	o.timer = loop.Timer{}
	if !o.isFull() {
		o.merger.advance(o.console.config.Loop.Now())
	}
	o.flush()
}

func (o *outlet) wrote(err error) {
	c := o.console
	if o.failure != nil { // The loop had given up on this batch.
		return
	}
	o.failure = err
	o.dropped(o.authors)
	if err != nil && !errors.Is(err, errGivenUp) {
		c.config.Listener.WriteFailed(o.name, err)
	}
	if o.isFull() {
		o.merger.postpone(c.config.Loop.Now())
	}
	delete(c.writing, o)
	o.watchdog.Stop()
	if !o.isStandard { // There may be thousands of files.
		o.spare = nil
	}
	o.flush()
	c.credit.repayAll()
	c.tellIfIdle()
}

// watchReader gives up on a batch whose reader takes nothing for longer than the console's patience.
func (o *outlet) watchReader() {
	o.watchdog.Stop()
	if o.console.patience < 0 {
		return
	}
	before := o.sink.Progress()
	o.watchdog = o.console.config.Loop.After(o.console.patience, func() {
		if o.sink.Progress() != before {
			o.watchReader()
			return
		}
		o.wrote(errGivenUp)
	})
}
