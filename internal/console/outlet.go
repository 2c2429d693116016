package console

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/ioloop"
)

// fullBacklog is how much of a stream may wait behind the batches that are being written. Then it gets no more credit.
const fullBacklog = 512 << 10

// flood is the size of a batch that shows that ranks write as fast as they can. The room that is then made is worth a
// fifth of the time in the benchmark's output row.
const flood = 64 << 10

// A writer runs off the loop, one batch at a time. It adds one to progress for each system call that has written.
type writer interface {
	write(batch []byte, progress *atomic.Int64) error
}

// An outlet is one file that output goes to.
type outlet struct {
	console *Console
	name    string
	writer  writer
	carries [msg.Streams]bool
	counted [msg.Streams]int // counted is its share of the console's backlog.

	merger merger
	wake   time.Time
	timer  *ioloop.Timer // timer wakes the merger at wake.

	dropping bool   // A write has failed or been given up, so all further output is dropped.
	spare    []byte // spare is the last batch, whose memory serves for the next but one.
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
		o.wake = wake
		o.timer = o.console.loop.After(time.Until(wake), o.woken)
	}
}

func (o *outlet) beginBatch() {
	batch := o.merger.ready
	if _, isFile := o.writer.(*file); !isFile && len(batch) >= flood { // The buffer grows in one step, and not in append's twenty.
		o.spare = slices.Grow(o.spare[:0], fullBacklog+msg.OutputWindow+2*flood)
	}
	o.merger.ready = o.spare[:0]
	o.spare = batch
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
	if o.dropping { // The loop had given up on this batch.
		return
	}
	o.dropping = err != nil
	if o.dropping && !errors.Is(err, errGivenUp) {
		o.console.listener.WriteFailed(o.name, err)
	}
	if o.isFull() {
		o.merger.postpone(time.Now())
	}
	delete(o.console.writing, o)
	o.watchdog.Stop()
	if _, isFile := o.writer.(*file); isFile { // There may be thousands of files.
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
