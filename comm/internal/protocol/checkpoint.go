package protocol

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/cespare/xxhash/v2"
)

// A Checkpoint is a rank's state at one moment. It shares the messages with its engine, so no call may begin until it has been
// written. The stored form is all frames, whose kinds say nothing but in the records, and the bytes that they announce.
type Checkpoint struct {
	state       []byte
	isOutOfStep bool
	peers       []peer
	unreceived  []message
	records     []record // that are still needed
}

// Checkpoint is for when no call is under way.
func (e *Engine) Checkpoint(state []byte) *Checkpoint {
	c := &Checkpoint{state: state, isOutOfStep: e.IsOutOfStep, unreceived: e.receiver.inbox.all()}
	for _, p := range e.known {
		saved := *p
		saved.out.queue = p.out.queue.clone()
		c.peers = append(c.peers, saved)
		if p.out.isContact {
			c.records = append(c.records, record{kind: contact, peer: p.rank})
		}
	}
	if e.log.isConcurrent {
		c.records = append(c.records, record{kind: concurrency})
	}
	if !e.isLive() {
		c.records = append(c.records, e.log.replay.remaining()...)
	}
	return c
}

// Saved says that the job has a checkpoint, and tells the peers which copies they can drop.
func (e *Engine) Saved(c *Checkpoint) {
	for _, saved := range c.peers {
		p := e.peers[saved.rank]
		if saved.in.had <= p.in.covered {
			continue
		}
		p.in.covered = saved.in.had
		if p.link != nil {
			p.link.queue(frame{kind: coveredFrame, a: p.in.covered})
			p.out.flush()
		}
	}
}

// Write writes what [Engine.Restore] takes. The job appends the later records to it.
func (c *Checkpoint) Write(to io.Writer) error {
	digest := xxhash.New()
	w := &imageWriter{to: io.MultiWriter(to, digest)}
	w.frame(frame{kind: imageFollows, flag: c.isOutOfStep, a: int64(len(c.state)), b: int64(len(c.peers)), c: int64(len(c.unreceived))})
	w.bytes(c.state)
	for _, p := range c.peers {
		w.frame(frame{flag: p.in.hasClosed, a: int64(p.rank), b: p.in.had, c: int64(p.in.sum)})
		w.frame(frame{a: p.in.arrived, b: p.in.taken, c: p.out.covered})
		w.frame(frame{a: p.out.dropped, b: int64(p.out.droppedSum), c: p.out.spent - p.out.bytes})
		w.frame(frame{a: int64(p.out.queue.length)})
		for copied := range p.out.queue.all() {
			w.frame(frame{a: int64(copied.tag), b: int64(len(copied.data)), c: int64(copied.sum)})
			w.bytes(copied.data)
		}
	}
	for _, m := range c.unreceived {
		w.frame(frame{a: int64(m.tag), b: int64(len(m.data))})
		w.frame(frame{a: int64(m.from), b: m.number})
		w.bytes(m.data)
	}
	w.frame(frame{a: int64(digest.Sum64())})
	for _, r := range c.records {
		w.frame(r.frame())
	}
	return w.err
}

type imageWriter struct {
	to      io.Writer
	scratch [frameSize]byte
	err     error
}

func (w *imageWriter) frame(f frame) {
	f.put(&w.scratch)
	w.bytes(w.scratch[:])
}

func (w *imageWriter) bytes(data []byte) {
	if w.err == nil {
		_, w.err = w.to.Write(data)
	}
}

// ErrDamaged is for a checkpoint or records that are not as they were written.
var ErrDamaged = errors.New("its checkpoint or its records are damaged")

// Restore makes the engine that of a new process, from all that the job has kept, of which it keeps parts. It returns the
// program's state, which is nil if there was no checkpoint.
func (e *Engine) Restore(kept []byte) (state []byte, err error) {
	e.log.replay = newReplay(e.log)
	r := &imageReader{engine: e, rest: kept}
	if len(kept) > 0 && recordKind(kept[0]) == imageFollows {
		state = r.checkpoint()
		sum := xxhash.Sum64(kept[:len(kept)-len(r.rest)])
		r.check(uint64(r.frame().a) == sum)
	}
	for len(r.rest) > 0 {
		r.record(recordIn(r.frame()))
	}
	if r.err != nil {
		return nil, r.err
	}
	e.log.replay.review()
	return state, nil
}

// An imageReader goes on after an error with nothing left to read.
type imageReader struct {
	engine *Engine
	rest   []byte
	err    error
}

func (r *imageReader) check(isRight bool) bool {
	if !isRight {
		r.rest, r.err = nil, cmp.Or(r.err, ErrDamaged)
	}
	return r.err == nil
}

func (r *imageReader) bytes(length int64) []byte {
	if !r.check(length >= 0 && length <= int64(len(r.rest))) {
		return nil
	}
	taken := r.rest[:length:length]
	r.rest = r.rest[length:]
	return taken
}

func (r *imageReader) frame() frame {
	if taken := r.bytes(frameSize); taken != nil {
		return frameIn((*[frameSize]byte)(taken))
	}
	return frame{}
}

func (r *imageReader) peer(rank int64) *peer {
	if !r.check(rank >= 0 && rank < int64(len(r.engine.peers))) {
		return new(peer)
	}
	return r.engine.peer(int(rank))
}

func (r *imageReader) checkpoint() (state []byte) {
	head := r.frame()
	r.engine.IsOutOfStep = head.flag
	state = bytes.Clone(r.bytes(head.a)) // The program may keep it for long.
	for i := int64(0); i < head.b && r.err == nil; i++ {
		r.peerState()
	}
	inbox := &r.engine.receiver.inbox
	for i := int64(0); i < head.c && r.err == nil; i++ {
		what, whose := r.frame(), r.frame()
		data := r.bytes(what.b)
		inbox.add(r.peer(whose.a).rank, int(what.a), whose.b, append(inbox.spares.get(len(data))[:0], data...))
	}
	return state
}

func (r *imageReader) peerState() {
	in, costs, out, copies := r.frame(), r.frame(), r.frame(), r.frame()
	p := r.peer(in.a)
	p.in = intake{had: in.b, covered: in.b, sum: uint64(in.c), arrived: costs.a, taken: costs.b, hasClosed: in.flag}
	o := &p.out
	o.covered, o.sent, o.dropped, o.spent = costs.c, out.a, out.a, out.c
	o.droppedSum, o.sum = uint64(out.b), uint64(out.b)
	for i := int64(0); i < copies.a && r.err == nil; i++ {
		head := r.frame()
		data := r.bytes(head.b)
		o.sum = uint64(head.c)
		o.add(outgoing{tag: int(head.a), data: data, sum: o.sum})
		o.bytes += cost(len(data))
		r.engine.log.bytes += cost(len(data))
	}
}

func (r *imageReader) record(rec record) {
	log := r.engine.log
	switch {
	case rec.kind == concurrency:
		log.isConcurrent = true
	case rec.kind == contact:
		p := r.peer(int64(rec.peer))
		p.out.isContact, log.replay.unheard[p] = true, true
	case rec.kind == receiveCut && rec.peer == AnySource:
		log.replay.add(rec)
	case r.check(rec.kind == chosen || rec.kind == receiveCut || rec.kind == sendCut):
		r.peer(int64(rec.peer))
		log.replay.add(rec)
	}
}
