package console

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/ioloop"
)

// A stream gets no more credit while this much of it waits behind the batches that are being written.
const fullBacklog = 512 << 10

// A batch of this size shows that ranks write as fast as they can. The room that is then made is worth a fifth of the
// time in the benchmark's output row.
const flood = 64 << 10

// A writer runs off the loop, one batch at a time. It counts its system calls in progress.
type writer interface {
	write(batch []byte, progress *atomic.Int64) error
}

// An outlet is one file that output goes to.
type outlet struct {
	console *Console
	name    string
	writer  writer
	carries [msg.Streams]bool
	counted [msg.Streams]int // its share of the console's backlog

	merger merger
	wake   time.Time
	timer  *ioloop.Timer // for the merger

	dropping bool
	spare    []byte // the last batch, for use as the next but one
	progress atomic.Int64
	watchdog *ioloop.Timer
}

func (c *Console) newOutlet(name string, w writer, m merger) *outlet {
	return &outlet{console: c, name: name, writer: w, merger: m}
}

func (o *outlet) isFull() bool { return len(o.merger.ready) >= fullBacklog }

// flush has what the merger has made ready written, and sees that the merger is woken in time.
func (o *outlet) flush() {
	if o.dropping {
		o.merger.ready = o.merger.ready[:0]
	}
	if !o.console.writing[o] && len(o.merger.ready) > 0 {
		o.beginBatch()
	}
	for stream, carried := range o.carries {
		if carried {
			o.console.backlog[stream] += len(o.merger.ready) - o.counted[stream]
			o.counted[stream] = len(o.merger.ready)
		}
	}
	// While the outlet is full its sources are not read, so their silence says nothing.
	if wake := o.merger.wake; !wake.IsZero() && !o.isFull() && (o.timer == nil || wake.Before(o.wake)) {
		o.timer.Stop()
		o.wake, o.timer = wake, o.console.loop.After(time.Until(wake), o.woken)
	}
}

func (o *outlet) beginBatch() {
	batch := o.merger.ready
	if _, isFile := o.writer.(*file); !isFile && len(batch) >= flood { // in one step, and not in append's twenty
		o.spare = slices.Grow(o.spare[:0], fullBacklog+msg.OutputWindow+2*flood)
	}
	o.merger.ready, o.spare = o.spare[:0], batch
	o.console.writing[o] = true
	o.watchReader()
	go func() {
		err := o.writer.write(batch, &o.progress)
		o.console.loop.Post(func() { o.wrote(err) })
	}()
}

func (o *outlet) woken() {
	o.timer = nil
	if !o.isFull() {
		o.merger.advance(time.Now())
	}
	o.flush()
}

func (o *outlet) wrote(err error) {
	if o.dropping { // the loop had given up on this batch
		return
	}
	if o.dropping = err != nil; o.dropping && !errors.Is(err, errGivenUp) {
		o.console.listener.WriteFailed(o.name, err)
	}
	if o.isFull() {
		o.merger.postpone(time.Now())
	}
	delete(o.console.writing, o)
	o.watchdog.Stop()
	if _, isFile := o.writer.(*file); isFile { // there may be thousands
		o.spare = nil
	}
	o.flush()
	o.console.repayAll()
	if o.console.IsIdle() {
		o.console.listener.Idle()
	}
}

// watchReader gives up on a batch whose reader takes nothing for longer than the console's patience.
func (o *outlet) watchReader() {
	o.watchdog.Stop()
	if o.console.patience < 0 {
		return
	}
	before := o.progress.Load()
	o.watchdog = o.console.loop.After(o.console.patience, func() {
		if o.progress.Load() != before {
			o.watchReader()
			return
		}
		o.wrote(errGivenUp)
	})
}

var errGivenUp = errors.New("the reader takes nothing")
