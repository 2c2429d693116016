package console

import (
	"bytes"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/ioloop"
)

// An outlet is full, and its sources get no more credit, when this much waits behind the batch that is being written.
const fullBacklog = 512 << 10

// An outlet is one file that output goes to.
type outlet struct {
	console *Console
	name    string
	fd      int
	merger  merger
	wake    time.Time
	timer   *ioloop.Timer // for the merger

	writing  bool
	dropping bool
	spare    []byte // the last batch, for use as the next but one

	progress atomic.Int64 // counts writes
	watchdog *ioloop.Timer
	piece    int // bytes a write; the writer's own
}

func (c *Console) newOutlet(fd int, name string, m merger) *outlet {
	return &outlet{console: c, name: name, fd: fd, merger: m, piece: smallestPiece}
}

func (o *outlet) isFull() bool { return len(o.merger.ready) >= fullBacklog }

// flush has what the merger has made ready written, and sees that the merger is woken in time.
func (o *outlet) flush() {
	if o.dropping {
		o.merger.ready = o.merger.ready[:0]
	}
	if !o.writing && len(o.merger.ready) > 0 {
		batch := o.merger.ready
		o.merger.ready, o.spare = o.spare[:0], batch
		o.setWriting(true)
		go func() {
			err := o.write(batch)
			o.console.loop.Post(func() { o.wrote(err) })
		}()
	}
	// While the outlet is full its sources are not read, so their silence says nothing.
	if wake := o.merger.wake; !wake.IsZero() && !o.isFull() && (o.timer == nil || wake.Before(o.wake)) {
		o.timer.Stop()
		o.wake, o.timer = wake, o.console.loop.After(time.Until(wake), o.woken)
	}
}

func (o *outlet) woken() {
	o.timer = nil
	if !o.isFull() {
		o.merger.advance(time.Now())
	}
	o.flush()
}

func (o *outlet) setWriting(writing bool) {
	if o.writing = writing; writing {
		o.console.busy++
	} else {
		o.console.busy--
	}
	o.watchReader()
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
	o.setWriting(false)
	o.flush()
	o.console.repayAll()
	if o.console.IsIdle() {
		o.console.listener.Idle()
	}
}

// watchReader gives up on a batch whose reader takes nothing for longer than the console's patience.
func (o *outlet) watchReader() {
	o.watchdog.Stop()
	if !o.writing || o.console.patience < 0 {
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

// A pipe takes this much whole, and makes room in steps of this size.
const smallestPiece = 4 << 10

// write runs off the loop. It writes to a slow reader in small pieces, so that its progress shows.
func (o *outlet) write(batch []byte) error {
	const largestPiece, slow = 256 << 10, 100 * time.Millisecond
	for len(batch) > 0 {
		piece := batch[:min(o.piece, len(batch))]
		if end := bytes.LastIndexByte(piece, '\n') + 1; end > 0 && len(piece) < len(batch) {
			piece = piece[:end] // other programs may be writing to the same file
		}
		began := time.Now()
		n, err := unix.Write(o.fd, piece)
		switch {
		case errors.Is(err, unix.EAGAIN): // the caller left it non-blocking, and the flag is not ours to change
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(o.fd), Events: unix.POLLOUT}}, -1)
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		default:
			batch = batch[n:]
			o.progress.Add(1)
			if time.Since(began) > slow {
				o.piece = smallestPiece
			} else if n > o.piece/2 {
				o.piece = min(2*o.piece, largestPiece)
			}
		}
	}
	return nil
}
