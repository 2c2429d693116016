package protocol

import (
	"fmt"
	"slices"
)

// An intake counts what has come from one peer.
type intake struct {
	had       int64  // whole messages
	sum       uint64 // the sender's running sum up to the last of them
	arrived   int64  // their cost
	taken     int64  // the cost of those that have been received
	covered   int64  // how many a safe checkpoint covers
	hasClosed bool
}

func (in *intake) count(length int, sum uint64) {
	in.had++
	in.sum = sum
	in.arrived += cost(length)
}

func (in *intake) tellCredit(l *link) {
	l.creditTold = in.taken
	l.queue(frame{kind: creditFrame, a: in.taken})
}

// A receiver matches messages with receives.
//
// Invariant: no receive that waits, and is not being filled, could take a message of the inbox.
type receiver struct {
	engine  *Engine
	waiting []*Call // oldest first
	inbox   inbox
	offers  []offer // oldest first
	grants  int     // waiting receives that have made one
}

func (r *receiver) receive(c *Call, ended error) {
	e := r.engine
	c.source = c.Peer
	if e.log != nil && slices.ContainsFunc(r.waiting, c.competesWith) {
		c.finish(fmt.Errorf("%w: another receive could take the same message", ErrOverlap))
		return
	}
	if !e.isLive() {
		e.log.replay.consult(c)
	}
	if c.source != AnySource {
		e.peer(c.source) // Only a link shows that it is gone.
	}
	if ended != nil && (r.inbox.first(pattern{c.source, c.Tag}) != nil || r.whyHopeless(c) == nil) {
		r.cut(c, ended)
		return
	}
	if !r.tryToFinish(c) {
		r.waiting = append(r.waiting, c)
		r.grantOffers()
	}
}

// tryToFinish ends a receive that need not wait, and reports whether it has.
func (r *receiver) tryToFinish(c *Call) bool {
	m := r.inbox.first(pattern{c.source, c.Tag})
	if c.record != nil && c.record.kind == receiveCut && (m == nil || c.Peer == AnySource || m.number > c.record.count) {
		return r.engine.log.replay.endsReceive(c)
	}
	if m != nil {
		from, tag, number, data := r.engine.peers[m.from], m.tag, m.number, m.data
		r.inbox.remove(m)
		r.deliver(c, from, tag, number, r.moveInto(c, data))
		return true
	}
	if err := r.whyHopeless(c); err != nil {
		c.finish(err)
	}
	return c.IsDone
}

// whyHopeless is for a receive whose message has not come. A wildcard or a collective may depend on any rank.
func (r *receiver) whyHopeless(c *Call) error {
	e := r.engine
	if c.source == AnySource {
		return e.death
	}
	switch p := e.peers[c.source]; {
	case c.Tag == AnyCollective && e.death != nil:
		return e.death
	case p.in.hasClosed && c.Tag != ClosingTag:
		return goneError(fmt.Sprintf("rank %d has called Close", p.rank))
	default:
		return p.gone
	}
}

// moveInto takes a buffer of the inbox, and returns the data that the receive is to have.
func (r *receiver) moveInto(c *Call, buffer []byte) []byte {
	room, fits := c.room(len(buffer))
	if !fits {
		return buffer
	}
	copy(room, buffer)
	r.inbox.spares.put(buffer)
	return room
}

func (r *receiver) deliver(c *Call, from *peer, tag int, number int64, data []byte) {
	if log := r.engine.log; log != nil && c.Peer == AnySource {
		log.chose(c, from.rank, number)
	}
	c.Peer, c.Tag, c.Data = from.rank, tag, data
	c.finish(nil)
	r.credit(from, len(data))
}

// credit counts a message as received, and tells its sender if that may be waiting for room.
func (r *receiver) credit(from *peer, length int) {
	from.in.taken += cost(length)
	if l := from.link; l != nil && (l.openOffers > 0 || from.in.taken-l.creditTold >= r.engine.config.Budget/4) {
		from.in.tellCredit(l)
		from.out.flush()
	}
}

// begin takes the frame of a message, and finds the place for its data.
func (r *receiver) begin(p *peer, f frame) error {
	l, config := p.link, r.engine.config
	// A peer sends past the budget only what has been granted. The goodbye and the barrier after it are let through.
	isPastBudget := p.in.arrived-p.in.taken+f.b > config.Budget && f.b > 0
	if f.b < 0 || f.b > config.Longest || (isPastBudget && l.owedGrants == 0) {
		return fmt.Errorf("a message of %d bytes", f.b)
	}
	if f.a == AnyTag || f.a == AnyCollective {
		return fmt.Errorf("the tag %d", f.a)
	}
	if isPastBudget {
		l.owedGrants--
	}
	a := arrival{tag: int(f.a), sum: uint64(f.c), call: r.takerOf(p, int(f.a))}
	if a.call == nil {
		a.data = r.inbox.spares.get(int(f.b))
	} else {
		room, fits := a.call.room(int(f.b))
		if !fits {
			room = make([]byte, f.b)
		}
		a.data, a.call.filledFrom = room, p
	}
	l.arrival, l.isArriving = a, true
	return nil
}

// takerOf returns the oldest receive that would take a peer's next message, or nil.
func (r *receiver) takerOf(p *peer, tag int) *Call {
	for _, c := range r.waiting {
		if c.filledFrom == nil && c.takes(p.rank, tag) {
			return c
		}
	}
	return nil
}

// arrived takes a whole message, and reports whether a receive has.
func (r *receiver) arrived(p *peer, a arrival) (isTaken bool) {
	p.in.count(len(a.data), a.sum)
	c := a.call
	if c == nil {
		c = r.takerOf(p, a.tag) // It may have begun meanwhile.
		if c != nil {
			a.data = r.moveInto(c, a.data)
		}
	}
	switch {
	case c != nil:
		r.stopWaiting(c)
		r.deliver(c, p, a.tag, p.in.had, a.data)
	case a.tag == goodbyeTag:
		p.in.hasClosed = true
		p.in.taken += cost(len(a.data))
	case r.engine.isClosing && a.tag != ClosingTag: // Nothing will receive it.
		p.in.taken += cost(len(a.data))
	default:
		r.inbox.add(p.rank, a.tag, p.in.had, a.data)
	}
	r.forgetGrantsTo(p)
	if a.tag == goodbyeTag || !r.engine.isLive() {
		r.review()
	}
	r.grantOffers()
	return c != nil
}

func (r *receiver) stopWaiting(c *Call) {
	at := slices.Index(r.waiting, c)
	r.waiting = slices.Delete(r.waiting, at, at+1)
	r.forgetGrant(c)
}

// review ends the receives that need not wait any more.
func (r *receiver) review() {
	for _, c := range slices.Clone(r.waiting) {
		if c.filledFrom == nil && r.tryToFinish(c) {
			r.stopWaiting(c)
		}
	}
	r.grantOffers()
}

func (r *receiver) cancel(c *Call, err error) {
	r.takeBack(c)
	r.cut(c, err)
}

// takeBack has a receive wait no more. A message that is filling its buffer goes on in one of the inbox.
func (r *receiver) takeBack(c *Call) {
	r.stopWaiting(c)
	if c.filledFrom != nil {
		a := &c.filledFrom.link.arrival
		buffer := r.inbox.spares.get(len(a.data))
		copy(buffer, a.data[:a.filled])
		a.data, a.call, c.filledFrom = buffer, nil, nil
	}
}

// cut ends a receive because its context has. The record says which of the peer's messages the earlier receives could have
// taken, and a replay tells this receive from those by that.
func (r *receiver) cut(c *Call, err error) {
	if log := r.engine.log; log != nil {
		var count int64
		if m := r.inbox.first(pattern{c.Peer, c.Tag}); m != nil {
			count = m.number - 1
		} else if c.Peer != AnySource {
			count = r.engine.peers[c.Peer].in.had
		}
		log.record(cutRecord(receiveCut, c, count, err))
	}
	c.finish(err)
}

func (r *receiver) linkLost(p *peer, lost *link) {
	if c := lost.arrival.call; c != nil {
		c.filledFrom = nil
	}
	r.offers = slices.DeleteFunc(r.offers, func(o offer) bool { return o.from == p })
	r.forgetGrantsTo(p)
	r.review()
}

func (r *receiver) endCalls(err error) {
	for len(r.waiting) > 0 {
		c := r.waiting[0]
		r.takeBack(c)
		c.finish(err)
	}
}
