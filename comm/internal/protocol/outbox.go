package protocol

import (
	"bytes"
	"slices"
)

// An outbox has the messages for one peer.
//
// A send waits until it is within the budget, or the peer has granted it since a receive waits for it. It is then committed:
// it has a number, and will be delivered. Without logging it leaves the queue once it has been written. With logging the queue
// is the rank's copies, and it leaves when a checkpoint of the peer covers it.
//
// Invariant: queue holds messages dropped+1 to sent, and a link that has been greeted has passed at least those that are dropped.
type outbox struct {
	engine *Engine
	peer   *peer

	waiting []*Call
	queue   backlog
	sent    int64
	dropped int64
	spent   int64 // the cost of all that are sent
	taken   int64 // the cost of those that the peer has received, as it has last said
	isShut  bool  // The goodbye is among them.

	copies // only under logging
}

type outgoing struct {
	tag   int
	data  []byte
	call  *Call // that has lent the data, without logging
	spent int64 // with this one
	sum   uint64
	after int64 // It stays here until so many records are safe.
}

func (o *outbox) send(c *Call, ended error) {
	log := o.engine.log
	switch {
	case !o.engine.isLive() && log.replay.endsSend(o, c):
	case ended != nil:
		o.cut(c, ended)
	case o.peer.gone != nil && o.peer.in.hasClosed && c.Tag != ClosingTag:
		c.finish(nil)
	case o.peer.gone != nil:
		c.finish(o.peer.gone)
	case o.mayCommit(c):
		o.commit(c)
	default:
		o.waiting = append(o.waiting, c)
		o.admit()
	}
	o.flush()
}

func (o *outbox) isWithinBudget(spent int64) bool { return spent-o.taken <= o.engine.config.Budget }

// isWelcome reports whether the peer has room for a message, or an earlier process has sent it.
func (o *outbox) isWelcome(c *Call) bool {
	return o.isWithinBudget(o.spent+cost(len(c.Data))) || c.isGranted || o.sent < o.owed ||
		(!o.engine.isLive() && o.engine.log.replay.waivesBudget())
}

func (o *outbox) mayCommit(c *Call) bool {
	return o.isWelcome(c) && (o.engine.log == nil || o.engine.log.hasRoom(o, len(c.Data)))
}

// admit commits the sends that may go now, and offers the peer those that may not. Under logging it waits for the copies
// before them to be written, since one receive earns one grant.
func (o *outbox) admit() {
	l := o.peer.link
	o.waiting = slices.DeleteFunc(o.waiting, func(c *Call) bool {
		if o.mayCommit(c) {
			o.commit(c)
			return true
		}
		switch {
		case o.isWelcome(c):
			o.engine.log.checkLength(len(c.Data))
			o.engine.log.urgeHolders()
		case c.offer == 0 && l != nil && l.isGreeted && (o.engine.log == nil || l.passed >= o.sent):
			c.offer = l.offer(c.Tag, !o.engine.isLive())
		}
		return false
	})
}

func (o *outbox) commit(c *Call) {
	if c.isGranted {
		o.peer.link.grantedUntil = o.sent + 1
	} else {
		o.withdraw(c)
	}
	if o.engine.log == nil {
		o.add(outgoing{tag: c.Tag, data: c.Data, call: c})
		return
	}
	o.engine.log.keep(o, c.Tag, c.Data)
	c.finish(nil)
}

func (o *outbox) add(message outgoing) {
	o.sent++
	o.spent += cost(len(message.data))
	message.spent = o.spent
	o.queue.push(message)
}

func (o *outbox) sayGoodbye() {
	if o.isShut || o.peer.gone != nil {
		return
	}
	o.isShut = true
	if o.engine.log == nil {
		o.add(outgoing{tag: goodbyeTag})
	} else {
		o.engine.log.keep(o, goodbyeTag, nil)
	}
	o.flush()
}

func (o *outbox) withdraw(c *Call) {
	if c.offer != 0 {
		o.peer.link.queue(frame{kind: withdrawFrame, a: c.offer})
	}
}

func (o *outbox) credited(taken int64) {
	o.taken = taken
	o.admit()
}

func (o *outbox) granted(offer int64) {
	if l := o.peer.link; offer != 0 && offer == l.resendOffer {
		l.grantedUntil, l.resendOffer = l.passed+1, 0
		return
	}
	for _, c := range o.waiting {
		c.isGranted = c.isGranted || c.offer == offer
	}
	o.admit()
}

// flush writes what the stream takes, and reports whether that was anything.
func (o *outbox) flush() (moved bool) {
	l := o.peer.link
	for l != nil {
		mayWrite := l.isGreeted && l.passed < o.sent && (l.headAndBody > 0 || o.mayWriteNext())
		var n int
		var isWhole bool
		switch {
		case len(l.control) > 0 && l.headAndBody == 0:
			n = l.stream.Write(l.control, nil)
			l.control = slices.Delete(l.control, 0, n)
			isWhole = len(l.control) == 0
		case mayWrite:
			n, isWhole = o.writeNext()
		}
		moved = moved || n > 0
		if !isWhole {
			break
		}
	}
	return moved
}

// mayWriteNext holds a copy back until the records before it are safe. It also keeps to the budget for a peer that has started
// again, which would otherwise get all copies at once.
func (o *outbox) mayWriteNext() bool {
	log, l := o.engine.log, o.peer.link
	if log == nil {
		return true
	}
	next := o.queue.at(int(l.passed - o.dropped))
	if next.after > log.safe {
		return false
	}
	if !o.isWithinBudget(next.spent) && l.passed >= l.grantedUntil {
		if l.resendOffer == 0 {
			l.resendOffer = l.offer(next.tag, true)
		}
		return false
	}
	if l.resendOffer != 0 {
		l.queue(frame{kind: withdrawFrame, a: l.resendOffer})
		l.resendOffer = 0
	}
	return true
}

func (o *outbox) writeNext() (n int, isWhole bool) {
	l := o.peer.link
	next := o.queue.at(int(l.passed - o.dropped))
	if l.headAndBody == 0 {
		frame{kind: dataFrame, a: int64(next.tag), b: int64(len(next.data)), c: int64(next.sum)}.put(&l.head)
	}
	ofHead := min(l.headAndBody, frameSize)
	n = l.stream.Write(l.head[ofHead:], next.data[l.headAndBody-ofHead:])
	l.headAndBody += n
	if l.headAndBody < frameSize+len(next.data) {
		return n, false
	}
	l.headAndBody = 0
	l.passed++
	if next.call != nil {
		next.call.finish(nil)
	}
	if o.engine.log == nil {
		o.drop(1)
	} else if len(o.waiting) > 0 {
		o.admit()
	}
	return n, true
}

func (o *outbox) drop(count int) {
	o.queue.drop(count)
	o.dropped += int64(count)
}

func (o *outbox) cancel(c *Call, err error) {
	if at := slices.Index(o.waiting, c); at >= 0 {
		o.waiting = slices.Delete(o.waiting, at, at+1)
		o.withdraw(c)
		o.cut(c, err)
		o.flush()
		return
	}
	for message := range o.queue.all() {
		if message.call == c {
			message.giveBack()
		}
	}
}

// giveBack lets a committed send succeed before its message has been written.
func (message *outgoing) giveBack() {
	if c := message.call; c != nil {
		message.data, message.call = bytes.Clone(message.data), nil
		c.finish(nil)
	}
}

// cut ends a send that has not been committed.
func (o *outbox) cut(c *Call, err error) {
	if o.engine.log != nil {
		o.engine.log.record(cutRecord(sendCut, c, o.sent, err))
	}
	c.finish(err)
}

func (o *outbox) linkLost() {
	for _, c := range o.waiting {
		c.offer, c.isGranted = 0, false
	}
}

// abandon is for a peer that is gone for good.
func (o *outbox) abandon(err error) {
	for message := range o.queue.all() {
		if message.call != nil {
			message.call.finish(err)
		}
	}
	o.drop(o.queue.length)
	o.endCalls(err)
}

func (o *outbox) endCalls(err error) {
	for _, c := range o.waiting {
		o.withdraw(c)
		c.finish(err)
	}
	o.waiting = nil
	for message := range o.queue.all() {
		message.giveBack()
	}
}
