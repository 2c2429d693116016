package link

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/muster/muster/ioloop"
)

// Ping shows that its sender is there. Every link carries it, and no handler is given it.
type Ping struct{}

// beats is how many pings are sent in the time that a peer may be silent.
const beats = 8

// A heartbeat finds a peer that has fallen silent. It counts its own beats and not the time, so that a process that was
// itself suspended or starved of CPU does not blame its peer. Any byte is a sign of life, so a long message on a slow link
// is one too.
type heartbeat struct {
	reader  io.Reader
	heard   atomic.Bool
	silent  int // silent counts the beats since the peer was last heard.
	excused bool
	timer   *ioloop.Timer
}

func (h *heartbeat) Read(buffer []byte) (int, error) {
	n, err := h.reader.Read(buffer)
	if n > 0 {
		h.heard.Store(true)
	}
	return n, err
}

// Beat sends pings on an attached link, and ends it when the peer has been silent for timeout.
// It is for a stream that has no keep-alive of its own.
func (l *Link) Beat(timeout time.Duration) {
	h := &l.heartbeat
	h.silent++
	wasHeard := h.heard.Swap(false)
	if wasHeard || h.excused {
		h.silent = 0
	}
	if h.silent > beats {
		l.end(fmt.Errorf("no answer for %v", timeout))
		return
	}
	if l.IsFlushed() { // Otherwise a suspended peer would come back to a pile of pings.
		l.Send(Ping{})
	}
	h.timer = l.loop.After(timeout/beats, func() { l.Beat(timeout) })
}

// Excuse says whether the peer has a reason to be silent.
func (l *Link) Excuse(excused bool) { l.heartbeat.excused = excused }
