package protocol

import "bytes"

// The shortcuts do for a short message, in the plainest case, just what a Call would. They halve its latency in shared memory.
// Each reports false if the case is not that plain, and has then changed nothing. The caller's context must not have ended.

// longestShortcut keeps cheap the copy that a send needs if its stream is full.
const longestShortcut = 4 << 10

// SendAtOnce is for a message that has nothing to wait for.
func (e *Engine) SendAtOnce(to, tag int, data []byte) (isSent bool) {
	p, log := e.peers[to], e.log
	if p == nil || p.link == nil || len(data) > longestShortcut || e.refusal != nil {
		return false
	}
	l, o := p.link, &p.out
	if !l.isGreeted || l.passed != o.sent || len(l.control) > 0 || len(o.waiting) > 0 || !o.isWithinBudget(o.spent+cost(len(data))) {
		return false
	}
	var sum uint64
	if log != nil {
		if log.replay != nil || !o.isContact || log.safe < log.recorded || !log.hasRoom(o, len(data)) {
			return false
		}
		sum = nextSum(o.sum, tag, data)
	}

	frame{kind: dataFrame, a: int64(tag), b: int64(len(data)), c: int64(sum)}.put(&l.head)
	written := l.stream.Write(l.head[:], data)
	isWhole := written == frameSize+len(data)
	switch {
	case log != nil:
		log.keepWithSum(o, tag, data, sum)
	case isWhole:
		o.sent, o.dropped, o.spent = o.sent+1, o.dropped+1, o.spent+cost(len(data))
	default:
		o.add(outgoing{tag: tag, data: bytes.Clone(data)})
	}
	if isWhole {
		l.passed++
	} else {
		l.headAndBody = written
	}
	return true
}

// ReceiveAtOnce is for the only receive under way, if it names its peer, and that peer's next message is whole, matches and fits in
// len(buf). It looks at the stream so many times.
func (e *Engine) ReceiveAtOnce(from, tag int, buf []byte, looks int) (itsTag, length int, isReceived bool) {
	p, r := e.peers[from], &e.receiver
	if p == nil || p.link == nil || e.refusal != nil || !e.isLive() || len(r.waiting) > 0 {
		return 0, 0, false
	}
	l := p.link
	if l.isArriving || l.frameBytes > 0 || (len(r.inbox.queues) > 0 && r.inbox.first(pattern{from, tag}) != nil) {
		return 0, 0, false
	}
	next := l.stream.Peek(looks)
	if len(next) < frameSize {
		return 0, 0, false
	}
	f := frameIn((*[frameSize]byte)(next))
	itsTag, length = int(f.a), int(f.b)
	matches := f.kind == dataFrame && itsTag != wildcardOf(itsTag) && (tag == itsTag || tag == wildcardOf(itsTag))
	if !matches || length < 0 || length > min(len(buf), len(next)-frameSize) {
		return 0, 0, false
	}
	copy(buf, next[frameSize:][:length])
	l.stream.Discard(frameSize + length)
	p.in.count(length, uint64(f.c))
	r.credit(p, length)
	return itsTag, length, true
}
