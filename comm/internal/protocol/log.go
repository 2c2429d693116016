package protocol

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// copies is what logging adds to an outbox.
type copies struct {
	isContact  bool
	sum        uint64 // of all messages that are sent
	droppedSum uint64 // of those that are dropped
	covered    int64  // by a safe checkpoint of the peer
	bytes      int64  // the cost of the queue
	block      []byte // has the newest small copies, and room for more

	// A new process learns these from the peer: the most messages that it has had of earlier ones, and their sum.
	owed    int64
	owedSum uint64
}

// A log keeps what lets this rank and its peers start again: the copies of sent messages, and the records.
//
// Invariant: no message is written before all records that were made before its send are safe.
type log struct {
	engine *Engine
	replay *replay // nil in a rank's first process, and after Release

	recorded, safe int64
	isConcurrent   bool
	scratch        [frameSize]byte

	bytes  int64 // the cost of all copies
	urgeAt int64 // the bytes at which peers are next urged to take a checkpoint

	stuckFor  int // ticks at the limit, since a copy was last kept or dropped
	hasFailed bool
}

func newLog(e *Engine) *log { return &log{engine: e, urgeAt: e.config.CopyLimit / 2} }

func (l *log) record(r record) {
	l.recorded++
	r.frame().put(&l.scratch)
	l.engine.config.Host.Record(l.scratch[:])
}

// RecordsSafe says that the job has so many more of this process's records, by their bytes.
func (e *Engine) RecordsSafe(bytes int) {
	e.log.safe += int64(bytes / frameSize)
	for _, p := range e.known {
		p.out.flush()
	}
}

// AwaitsRecords reports whether some record is not safe yet.
func (e *Engine) AwaitsRecords() bool { return e.log != nil && e.log.safe < e.log.recorded }

// NoteConcurrency is for a call that begins while one of another goroutine is under way.
func (e *Engine) NoteConcurrency() {
	if e.log != nil && !e.log.isConcurrent {
		e.log.isConcurrent = true
		e.log.record(record{kind: concurrency})
	}
}

// chose takes note of the message that a receive from AnySource has taken.
func (l *log) chose(c *Call, from int, number int64) {
	if c.record == nil {
		l.record(record{kind: chosen, peer: from, tag: c.Tag, count: number})
	} else {
		l.replay.choseAgain(c, number)
	}
}

func (l *log) hasRoom(o *outbox, length int) bool {
	return l.bytes+cost(length) <= l.engine.config.CopyLimit || o.sent < o.covered
}

// checkLength fails the job for a message that would never find room.
func (l *log) checkLength(length int) {
	if limit := l.engine.config.CopyLimit; cost(length) > limit {
		l.fail(fmt.Sprintf("sends a message of %d bytes, and may keep only %d MiB of copies; raise MUSTER_COPY_LIMIT", length, limit>>20))
	}
}

// keep commits a copy of a message.
func (l *log) keep(o *outbox, tag int, data []byte) {
	l.keepWithSum(o, tag, data, nextSum(o.sum, tag, data))
}

func (l *log) keepWithSum(o *outbox, tag int, data []byte, sum uint64) {
	if !o.isContact {
		o.isContact = true
		l.record(record{kind: contact, peer: o.peer.rank})
	}
	o.sum = sum
	o.add(outgoing{tag: tag, data: o.copyOf(data), sum: o.sum, after: l.recorded})
	o.bytes += cost(len(data))
	l.bytes += cost(len(data))
	l.stuckFor = 0
	if l.replay != nil {
		l.replay.sentAgain(o)
		l.dropCovered(o)
	}
	if l.bytes >= l.urgeAt {
		l.urgeHolders()
	}
}

// nextSum depends on every message so far, and on their order.
func nextSum(sum uint64, tag int, data []byte) uint64 {
	const oddFactor = 0x9e3779b97f4a7c15
	sum = bits.RotateLeft64((sum^uint64(tag))*oddFactor, 31)
	return bits.RotateLeft64((sum^xxhash.Sum64(data))*oddFactor, 29)
}

// copyOf gathers small copies in blocks, which grow with the queue. No copy is ever changed, so a checkpoint can share them.
func (c *copies) copyOf(data []byte) []byte {
	const largestBlock = 256 << 10
	if len(data) > cap(c.block)-len(c.block) {
		if len(data) > largestBlock/8 {
			return append([]byte(nil), data...)
		}
		c.block = make([]byte, 0, max(len(data), int(min(c.bytes/2, largestBlock))))
	}
	at := len(c.block)
	c.block = append(c.block, data...)
	return c.block[at:]
}

// cover takes a peer's word that its checkpoint covers so many messages.
func (l *log) cover(o *outbox, count int64) {
	o.covered = max(o.covered, count)
	if l.dropCovered(o) {
		l.stuckFor = 0
		l.urgeAt = max(l.engine.config.CopyLimit/2, min(l.urgeAt, l.bytes+l.urgeStep()))
		l.engine.admitAll()
	}
}

func (l *log) dropCovered(o *outbox) (hasDropped bool) {
	until := min(o.covered, o.sent)
	if link := o.peer.link; link != nil && link.isGreeted {
		until = min(until, link.passed)
	}
	count := int(until - o.dropped)
	if count <= 0 {
		return false
	}
	for index := range count {
		message := o.queue.at(index)
		o.bytes -= cost(len(message.data))
		l.bytes -= cost(len(message.data))
		o.droppedSum = message.sum
	}
	o.drop(count)
	return true
}

func (l *log) urgeStep() int64 { return l.engine.config.CopyLimit / 8 }

// urgeHolders asks for checkpoints of the peers that have at least half an even share of the copies.
func (l *log) urgeHolders() {
	l.urgeAt = l.bytes + l.urgeStep()
	for _, p := range l.engine.known {
		if p.out.bytes > 0 && 2*p.out.bytes*int64(len(l.engine.known)) >= l.bytes {
			l.engine.config.Host.Urge(p.rank)
		}
	}
}

// StuckTicks is how many calls of [Engine.Tick] a rank may be stuck for.
const StuckTicks = 10

// Tick is to be called at a steady pace under logging. It fails the job if this rank has been stuck for long: at the limit
// of its copies, or in a replay that waits for something that its predecessor never had.
func (e *Engine) Tick() {
	e.log.mindLimit()
	if !e.isLive() {
		e.log.replay.tick()
	}
}

// mindLimit urges every peer while a send lacks room, since those with the most copies may be unable to take a checkpoint.
func (l *log) mindLimit() {
	known := l.engine.known
	if !slices.ContainsFunc(known, func(p *peer) bool { return slices.ContainsFunc(p.out.waiting, p.out.isWelcome) }) {
		l.stuckFor = 0
		return
	}
	for _, p := range known {
		if p.out.bytes > 0 {
			l.engine.config.Host.Urge(p.rank)
		}
	}
	largest := slices.MaxFunc(known, func(a, b *peer) int { return cmp.Compare(a.out.bytes, b.out.bytes) })
	l.stuckFor++
	switch {
	case largest.link == nil: // It is starting again.
		l.stuckFor = 0
	case l.stuckFor > StuckTicks:
		l.fail(fmt.Sprintf("has reached the limit of %d MiB for the copies of its messages, most of them for rank %d, which has not called Checkpoint; "+
			"call it when CheckpointDue is true, or raise MUSTER_COPY_LIMIT", l.engine.config.CopyLimit>>20, largest.rank))
	}
}

func (l *log) fail(cause string) {
	if !l.hasFailed {
		l.hasFailed = true
		l.engine.config.Host.Fail(cause)
	}
}
