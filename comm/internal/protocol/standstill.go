package protocol

import "fmt"

// A replay that has diverged may only wait, and so never show a wrong sum. This file finds that.
//
// A process that has not caught up is repeating what its predecessor did. If it makes one call at a time, its predecessor got
// past the receive that it waits in. So the message was sent before the death, and a faithful replay will get it. The process
// asks the sender by a probe. If that one waits too, it passes the probe on to its own sender, and so on. Some rank has diverged
// if the chain ends in a receive that no message from before can satisfy, or if it goes round.
//
// A process with several goroutines takes no part, since one of them may be computing.

// tick is for each [Engine.Tick].
func (r *replay) tick() {
	r.waitedFor++
	c := r.longWait()
	switch {
	case c == nil || !r.isBehind():
	case !r.isDeadEnd(c):
		r.probe(c, 1)
	case c.source == AnySource:
		r.diverge("it waits for a message from any rank, which it did not before")
	default:
		r.diverge(fmt.Sprintf("it waits for a message from rank %d that it did not get before", c.source))
	}
}

// longWait returns the receive that holds up the whole process, or nil. The delay gives a second goroutine time to show itself.
func (r *replay) longWait() *Call {
	waiting := r.log.engine.receiver.waiting
	if r.log.isConcurrent || r.waitedFor < StuckTicks || len(waiting) == 0 {
		return nil
	}
	return waiting[0]
}

// isDeadEnd reports whether a receive that waits can get no message from before this process started.
func (r *replay) isDeadEnd(c *Call) bool {
	if c.source == AnySource { // It has no record.
		return true
	}
	p := r.log.engine.peers[c.source]
	return p.link != nil && p.link.isGreeted && !p.link.isPeerCatchingUp && p.in.had >= p.link.peerHadSent
}

func (r *replay) probe(c *Call, hops int64) {
	if p := r.log.engine.peers[c.source]; p.link != nil && p.link.isPeerCatchingUp {
		p.link.queue(frame{kind: probeFrame, a: p.in.had, b: hops})
		p.out.flush()
	}
}

// probed takes the probe of a peer that waits for more than it has had.
func (l *log) probed(p *peer, had, hops int64) {
	r := l.replay
	if r == nil || p.out.sent > had || len(p.out.waiting) > 0 {
		return
	}
	switch c := r.longWait(); {
	case c == nil:
	case r.isDeadEnd(c) || hops >= int64(l.engine.config.Size):
		l.fail("waits for a message that no replay will send, so it or another rank has taken another course since its restart; " + beDeterministic)
	default:
		r.probe(c, hops+1)
	}
}
