package comm

import (
	"context"
	"time"

	"github.com/muster/muster/comm/internal/protocol"
)

// roundsPerSweep is how often a call polls its own peers for each time that it polls all, and looks at the clock.
const roundsPerSweep = 16

// A waiter is one goroutine's call, or the two halves of a SendRecv. A half that is not wanted is done from the start.
type waiter struct {
	send, receive protocol.Call
	isAsleep      bool
	wake          chan struct{}
	onDone        func()
}

func (w *waiter) isDone() bool { return w.send.IsDone && w.receive.IsDone }

func (p *pump) newWaiter() *waiter {
	if last := len(p.unused) - 1; last >= 0 {
		reused := p.unused[last]
		p.unused = p.unused[:last]
		return reused
	}
	w := &waiter{send: protocol.Call{IsDone: true}, receive: protocol.Call{IsDone: true}, wake: make(chan struct{}, 1)}
	w.onDone = func() {
		if w.isAsleep && w.isDone() {
			p.endSleep(w)
			w.wake <- struct{}{}
		}
	}
	return w
}

func (p *pump) forget(w *waiter) {
	w.send, w.receive = protocol.Call{IsDone: true}, protocol.Call{IsDone: true}
	p.unused = append(p.unused, w)
	p.wasUsed = true
}

// await returns when a waiter is done. It has the lock before and after.
func (p *pump) await(ctx context.Context, w *waiter) {
	if !w.isDone() && !p.isSpinning {
		p.spin(ctx, w)
	}
	if !w.isDone() {
		p.sleep(w, ctx.Done())
	}
	if !w.isDone() {
		p.sleep(w, p.released) // It is closed, unless this process is catching up.
	}
	if !w.isDone() {
		p.engine.Cancel(&w.send, ctx.Err())
		p.engine.Cancel(&w.receive, ctx.Err())
	}
}

func (p *pump) spin(ctx context.Context, w *waiter) {
	p.isSpinning = true
	defer func() { p.isSpinning = false }()
	var quietSince time.Time
	var quiet time.Duration
	for round, moved := 1, false; !w.isDone(); round++ {
		moved = p.pollPeerOf(&w.receive) || moved
		moved = p.pollPeerOf(&w.send) || moved
		if w.isDone() || (round%roundsPerSweep != 0 && quiet < pollAlone) {
			continue
		}
		if round%roundsPerSweep == 0 {
			moved = p.lookAndSweep() || moved
		}
		now := time.Now()
		if moved || quietSince.IsZero() {
			quietSince, moved = now, false
		}
		quiet = now.Sub(quietSince)
		if w.isDone() || ctx.Err() != nil {
			break
		}
		if !p.patience.goesOn(quiet, now) {
			return
		}
		p.mu.Unlock()
		p.patience.pause(quiet, now)
		p.lock()
	}
	p.patience.paidOff(quiet)
}

func (p *pump) pollPeerOf(c *protocol.Call) (moved bool) {
	if c.IsDone {
		return false
	}
	if c.Peer == AnySource {
		return p.lookAndSweep()
	}
	link := p.byRank[c.Peer]
	return link != nil && (link.NeedsPoller() || link.IsReady()) && p.poll(c.Peer)
}

// sleep lasts until the waiter is done, or the channel is closed.
func (p *pump) sleep(w *waiter, ended <-chan struct{}) {
	w.isAsleep, w.send.OnDone, w.receive.OnDone = true, w.onDone, w.onDone
	p.sleepers++
	p.unlock()
	hasEnded := false
	select {
	case <-w.wake:
	case <-ended:
		hasEnded = true
	}
	p.lock()
	if w.isAsleep {
		p.endSleep(w)
	} else if hasEnded {
		<-w.wake
	}
}

func (p *pump) endSleep(w *waiter) {
	w.isAsleep, p.wasUsed = false, true
	p.sleepers--
}
