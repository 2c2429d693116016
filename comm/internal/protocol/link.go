package protocol

import (
	"errors"
	"fmt"
)

// A link is what an engine knows of one stream, and forgets with it.
type link struct {
	stream Stream

	// The peer's hello sets these.
	isGreeted        bool
	peerHadSent      int64
	isPeerCatchingUp bool

	// These are for writing.
	control      []byte // frames that go between two messages
	passed       int64  // messages that the peer has had, or that have been written
	head         [frameSize]byte
	headAndBody  int   // how much of the next message has been written
	grantedUntil int64 // messages up to this one may pass the budget
	lastOffer    int64
	resendOffer  int64 // the one for the next message, or 0

	// These are for reading.
	frame      [frameSize]byte
	frameBytes int
	arrival    arrival
	isArriving bool
	openOffers int   // of the peer's
	owedGrants int   // that no message has followed yet
	creditTold int64 // to the peer
}

// An arrival is a message of which the frame has come.
type arrival struct {
	tag    int
	sum    uint64
	data   []byte
	filled int
	call   *Call // that data belongs to; nil if it is the inbox's
}

func (l *link) queue(f frame) {
	var bytes [frameSize]byte
	f.put(&bytes)
	l.control = append(l.control, bytes[:]...)
}

func (l *link) offer(tag int, isResend bool) (number int64) {
	l.lastOffer++
	l.queue(frame{kind: offerFrame, a: l.lastOffer, b: int64(tag), flag: isResend})
	return l.lastOffer
}

// readsInTurn keeps one busy peer from holding up the others.
const readsInTurn = 128

// read stops at a message that ends a receive. So the next stays in the stream, and can go straight to the next receive.
func (e *Engine) read(p *peer) (moved bool, err error) {
	l := p.link
	for range readsInTurn {
		var n int
		if l.isArriving {
			n, err = l.stream.Read(l.arrival.data[l.arrival.filled:])
			l.arrival.filled += n
		} else {
			n, err = e.readFrame(p)
		}
		if n == 0 || err != nil {
			return moved, err
		}
		moved = true
		if !l.isArriving || l.arrival.filled < len(l.arrival.data) {
			continue
		}
		whole := l.arrival
		l.arrival, l.isArriving = arrival{}, false
		if endedCall := e.receiver.arrived(p, whole); endedCall {
			break
		}
	}
	return true, nil
}

func (e *Engine) readFrame(p *peer) (int, error) {
	l := p.link
	n, err := l.stream.Read(l.frame[l.frameBytes:])
	l.frameBytes += n
	if l.frameBytes < frameSize {
		return n, err
	}
	l.frameBytes = 0
	if err := e.obey(p, frameIn(&l.frame)); err != nil {
		if e.log != nil { // A new link would fare no better.
			e.log.fail(fmt.Sprintf("cannot understand rank %d: %v", p.rank, err))
		}
		return n, fmt.Errorf("it broke the protocol: %w", err)
	}
	return n, nil
}

func (e *Engine) obey(p *peer, f frame) error {
	if f.kind != dataFrame && f.a < 0 {
		return errors.New("a negative number")
	}
	switch f.kind {
	case dataFrame:
		return e.receiver.begin(p, f)
	case helloFrame:
		return e.greeted(p, f)
	case creditFrame:
		p.out.credited(f.a)
	case offerFrame:
		e.receiver.offered(offer{from: p, number: f.a, tag: int(f.b), isResend: f.flag})
	case grantFrame:
		p.out.granted(f.a)
	case withdrawFrame:
		e.receiver.withdrawn(p, f.a)
	case coveredFrame:
		if e.log == nil {
			return errors.New("only it runs under -restart rank")
		}
		e.log.cover(&p.out, f.a)
	case diedFrame:
		if e.log == nil {
			e.learnOfDeath(int(f.a), goneError(fmt.Sprintf("lost rank %d", f.a)))
			e.receiver.review()
		}
	case probeFrame:
		if e.log != nil {
			e.log.probed(p, f.a, f.b)
		}
	default:
		return fmt.Errorf("a frame of kind %d", f.kind)
	}
	return nil
}

func (e *Engine) greeted(p *peer, hello frame) error {
	l := p.link
	switch {
	case l.isGreeted:
		return errors.New("a second hello")
	case hello.a < p.out.dropped:
		return errors.New("it lacks messages that it has had")
	case (hello.a > p.out.sent && e.isLive()) || (hello.a > 0 && e.log == nil):
		return errors.New("it has had messages that were never sent")
	}
	l.isGreeted, l.passed, l.peerHadSent, l.isPeerCatchingUp = true, hello.a, hello.c, hello.flag
	if !e.isLive() {
		e.log.replay.heard(p, hello.a, uint64(hello.b))
		e.admitAll() // It may have learnt only now that it is behind.
	}
	p.out.admit()
	return nil
}
