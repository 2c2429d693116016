// Package protocol is what one rank of package comm decides: which receive takes which message, when a send has to wait, and
// under logging what is kept, recorded and replayed.
//
// It does no I/O, has no clock and takes no lock. Its owner gives an [Engine] a [Stream] for each peer, starts calls, and polls.
// The engine asks for all else through a [Host].
//
// The logging is the pessimistic, sender-based protocol of MPICH-V2 (Bouteiller and others, SC 2003). docs/architecture.md
// has its outline.
package protocol

import (
	"errors"
	"fmt"
)

// A Stream carries bytes to one peer and back, in order. Neither method waits.
type Stream interface {
	// Write takes as much as it can of head and then body. A stream that has broken takes nothing.
	Write(head, body []byte) (taken int)
	// Read returns 0 if nothing has come, and an error once nothing more can.
	Read(into []byte) (int, error)
	// Peek returns some of what Read would, or nothing. It may look for that so many times. Discard takes the start of it.
	Peek(looks int) []byte
	Discard(length int)
}

// A Host does for an engine what takes I/O. Its methods must neither wait nor call the engine.
type Host interface {
	// Connect asks for [Engine.Attach], or else for [Engine.Detach] with the reason.
	Connect(peer int)

	// The others are called only under logging.

	// Record has the job keep a record, which is only borrowed. [Engine.RecordsSafe] is to follow.
	Record(record []byte)
	// Urge asks for an early checkpoint of a peer.
	Urge(peer int)
	// CaughtUp says that this new process has done again all that others know of. [Engine.Release] is to follow.
	CaughtUp()
	// Fail ends the job for good. The cause follows the rank's name. [Engine.Shut] is to follow.
	Fail(cause string)
}

// Config is what an engine needs.
type Config struct {
	Rank, Size int
	Host       Host
	Budget     int64 // how much of one peer's messages may lie unreceived, by their [cost]
	Longest    int64 // message
	CopyLimit  int64 // how much the copies of sent messages may cost together; 0 turns logging off
}

// These are for errors.Is.
var (
	ErrOverlap  = errors.New("under -restart rank, calls must not overlap")
	ErrPeerGone = errors.New("a rank is gone")
)

// A goneError matches ErrPeerGone without repeating its text.
type goneError string

func (e goneError) Error() string      { return string(e) }
func (goneError) Is(target error) bool { return target == ErrPeerGone }

// An Engine is one rank's state.
type Engine struct {
	// IsOutOfStep says that a collective has failed here, so that no later one can be trusted. A checkpoint keeps it.
	IsOutOfStep bool

	config   Config
	peers    []*peer // by rank; nil for one that this rank has had no dealings with
	known    []*peer // the others
	receiver receiver
	log      *log // nil without logging

	death     error // the first that is known of, without logging
	deadRank  int
	isClosing bool
	refusal   error // of every call, after Shut
}

// A peer is what a rank knows of another, or of itself as a destination.
type peer struct {
	rank int
	link *link // nil while there is none
	out  outbox
	in   intake
	gone error // why there will be no link any more
}

// New returns the engine of a rank's first process. For a later one, [Engine.Restore] must follow at once.
func New(config Config) *Engine {
	e := &Engine{config: config, peers: make([]*peer, config.Size)}
	e.receiver = receiver{engine: e, inbox: newInbox()}
	if config.CopyLimit > 0 {
		e.log = newLog(e)
	}
	return e
}

// Meet has the engine ask for a link to a peer ahead of need.
func (e *Engine) Meet(rank int) { e.peer(rank) }

func (e *Engine) peer(rank int) *peer {
	if e.peers[rank] == nil {
		e.addPeer(rank)
		e.config.Host.Connect(rank)
	}
	return e.peers[rank]
}

func (e *Engine) addPeer(rank int) {
	p := &peer{rank: rank}
	p.out.engine, p.out.peer = e, p
	e.peers[rank], e.known = p, append(e.known, p)
}

// Attach gives a peer a stream. Under logging it may replace one, since the peer may have started again.
func (e *Engine) Attach(rank int, stream Stream) {
	if e.peers[rank] == nil {
		e.addPeer(rank)
	}
	p := e.peers[rank]
	e.dropLink(p)
	p.link = &link{stream: stream}
	e.greet(p)
	if e.isClosing {
		p.out.sayGoodbye()
	}
	p.out.flush()
}

func (e *Engine) greet(p *peer) {
	p.in.tellCredit(p.link)
	hello := frame{kind: helloFrame, a: p.in.had, b: int64(p.in.sum), c: p.out.sent}
	if e.log != nil {
		p.link.queue(frame{kind: coveredFrame, a: p.in.covered})
		hello.flag = !e.isLive()
	}
	p.link.queue(hello)
	if e.death != nil {
		p.link.queue(frame{kind: diedFrame, a: int64(e.deadRank)})
	}
}

// Detach says that a peer's stream has ended, or that none can be had. Without logging that is for good.
func (e *Engine) Detach(rank int, cause error) {
	p := e.peer(rank)
	e.dropLink(p)
	switch {
	case e.log != nil:
		e.config.Host.Connect(rank)
	case p.in.hasClosed:
		p.gone = goneError(fmt.Sprintf("rank %d has left", rank))
		p.out.abandon(nil) // It would not have received them anyway.
	default:
		p.gone = goneError(fmt.Sprintf("lost rank %d: %v", rank, cause))
		p.out.abandon(p.gone)
		e.learnOfDeath(rank, p.gone)
	}
	e.receiver.review()
}

func (e *Engine) dropLink(p *peer) {
	if p.link != nil {
		lost := p.link
		p.link = nil
		p.out.linkLost()
		e.receiver.linkLost(p, lost)
	}
}

// learnOfDeath tells all peers of the first death. The links form at least a ring, so every rank hears of one.
func (e *Engine) learnOfDeath(rank int, err error) {
	if e.death != nil {
		return
	}
	e.death, e.deadRank = err, rank
	for _, p := range e.known {
		if p.link != nil {
			p.link.queue(frame{kind: diedFrame, a: int64(rank)})
			p.out.flush()
		}
	}
}

// Death returns the first death of a rank that is known here, or nil.
func (e *Engine) Death() error { return e.death }

// Poll moves what it can on a peer's stream, and reports whether that was anything. After an error the owner calls Detach.
func (e *Engine) Poll(rank int) (moved bool, err error) {
	p := e.peers[rank]
	wrote := p.out.flush()
	read, err := e.read(p)
	if read {
		p.out.flush()
	}
	return wrote || read, err
}

// Send starts a call that sends its Data. If ended is not nil, the call's context has ended already.
func (e *Engine) Send(c *Call, ended error) {
	c.isSend = true
	switch {
	case e.refusal != nil:
		c.finish(e.refusal)
	case int64(len(c.Data)) > e.config.Longest:
		c.finish(fmt.Errorf("a message has at most %d bytes", e.config.Longest))
	default:
		e.peer(c.Peer).out.send(c, e.ifLive(ended))
	}
}

// Receive starts a call that receives into its Data if the message fits, and else into new memory.
func (e *Engine) Receive(c *Call, ended error) {
	if e.refusal != nil {
		c.finish(e.refusal)
		return
	}
	e.receiver.receive(c, e.ifLive(ended))
}

// Cancel ends a call whose context has ended. It does nothing until a new process has had its [Engine.Release].
// A send whose message is on its way already succeeds.
func (e *Engine) Cancel(c *Call, err error) {
	switch {
	case c.IsDone || !e.isLive():
	case c.isSend:
		e.peers[c.Peer].out.cancel(c, err)
	default:
		e.receiver.cancel(c, err)
	}
}

func (e *Engine) admitAll() {
	for _, p := range e.known {
		p.out.admit()
		p.out.flush()
	}
}

func (e *Engine) isLive() bool { return e.log == nil || e.log.replay == nil }

func (e *Engine) ifLive(ended error) error {
	if e.isLive() {
		return ended
	}
	return nil
}

// BeginClose ends the calls that are under way with an error, and tells each peer that this rank sends it no more messages.
func (e *Engine) BeginClose(err error) {
	e.isClosing = true
	e.endCalls(err)
	for _, p := range e.known {
		p.out.sayGoodbye()
	}
	e.receiver.grantOffers()
	if !e.isLive() {
		e.log.replay.review()
	}
}

// Shut ends all calls with an error, now and from now on.
func (e *Engine) Shut(err error) {
	if e.refusal == nil {
		e.refusal = err
	}
	e.endCalls(err)
}

// Refusal returns the error of [Engine.Shut], or nil.
func (e *Engine) Refusal() error { return e.refusal }

func (e *Engine) endCalls(err error) {
	e.receiver.endCalls(err)
	for _, p := range e.known {
		p.out.endCalls(err)
	}
}
