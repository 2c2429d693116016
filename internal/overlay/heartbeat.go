package overlay

import (
	"time"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/loop"
)

const (
	// beats is how many pings are sent in the time that a peer may be silent.
	beats = 8
	// leaseBeats is how long after a ping a host may still have ranks, if no other comes. Its agent notices that ping within
	// one beat, and gives up after beats+1 more. Should the agent itself be stuck, its keepers act one beat later.
	leaseBeats = beats + 3
	// killTime is what a keeper is allowed for killing its ranks, once it has cause to.
	killTime = time.Second
)

// A heartbeat finds a peer that has fallen silent. It counts its own beats and not the time, so that a process that was
// itself suspended or starved of CPU does not blame its peer.
type heartbeat struct {
	loop    loop.Loop
	conn    Conn
	timeout time.Duration
	beaten  func(isAlive bool) // is called at each beat until the last
	expired func()             // is the last call

	silent    int // beats since the peer was last heard
	isExcused bool
	timer     loop.Timer
}

func (h *heartbeat) period() time.Duration { return h.timeout / beats }

func (h *heartbeat) begin() {
	h.silent = -1 // Nothing can have been heard yet.
	h.beat()
}

func (h *heartbeat) beat() {
	h.silent++
	if h.conn.WasHeard() || h.isExcused {
		h.silent = 0
	}
	if h.silent > beats {
		h.expired()
		return
	}
	h.timer = h.loop.After(h.period(), h.beat)
	h.beaten(h.silent == 0)
}

// ping sends nothing behind what is still queued, or a suspended peer would come back to a pile of pings.
func (h *heartbeat) ping() {
	if h.conn.IsFlushed() {
		h.conn.Send(link.Ping{})
	}
}

// An agentWatch is a parent's heartbeat for one agent. Beside the agent's silence, it knows how long the agent may go on
// without its link, and whether this process has given it cause to leave.
type agentWatch struct {
	heartbeat
	lastSent    time.Time // since when nothing more has been sent, as of the last beat
	hasSent     bool      // since the last beat
	lastBeat    time.Time // by the wall clock, which also counts the time for which this host has slept
	stallEnded  time.Time
	isSuspended bool // The agent has been told so, and excuses this process's silence.
}

func newAgentWatch(l loop.Loop, conn Conn, timeout time.Duration, expired func()) *agentWatch {
	w := &agentWatch{heartbeat: heartbeat{loop: l, conn: conn, timeout: timeout, expired: expired}, lastBeat: l.Now().Round(0)}
	w.beaten = w.answer
	return w
}

// answer pings only an agent that has been heard. So by the time that a silent one is given up, its own patience has all but run out.
func (w *agentWatch) answer(isAlive bool) {
	w.noteStall()
	if isAlive {
		w.ping()
	}
	if isAlive || w.hasSent {
		w.lastSent, w.hasSent = w.loop.Now(), false
	}
}

func (w *agentWatch) noteStall() {
	now := w.loop.Now().Round(0)
	switch gap := now.Sub(w.lastBeat); {
	case w.isSuspended: // What a stall has led to is heard of only afterwards.
		w.stallEnded = w.stallEnded.Add(gap)
	case gap > w.timeout/2:
		w.stallEnded = now
	case w.isExcused: // Nor can an agent that is suspended show it.
		w.stallEnded = w.stallEnded.Add(gap)
	}
	w.lastBeat = now
}

func (w *agentWatch) setSuspended(isSuspended bool) {
	w.noteStall()
	w.isSuspended = isSuspended
}

// hasStalled reports whether this process has lately been away for so long that the agent may have given it up.
func (w *agentWatch) hasStalled() bool {
	w.noteStall()
	return w.lastBeat.Sub(w.stallEnded) <= w.lease()
}

func (w *agentWatch) lease() time.Duration { return leaseBeats * w.period() }

// timeToLive returns how long the agent's ranks may still run, if its link breaks now without a word from its host.
func (w *agentWatch) timeToLive() time.Duration {
	if w.hasSent {
		return w.lease() + killTime
	}
	return max(w.lease()-w.loop.Now().Sub(w.lastSent), 0) + killTime
}
