package protocol

import (
	"fmt"
	"slices"
)

// A replay leads a new process along its predecessor's course.
//
// The process has caught up when it has used all records, and has sent each peer again what that peer has had. A context ends
// no call until the job's Release, which waits for all ranks that are catching up: one of them may need a message of this
// rank's that only its own predecessor had.
type replay struct {
	log *log

	// Calls that share a key never overlap, so each queue is in the order of its calls.
	receives map[pattern][]record
	sends    map[int][]record
	unused   int // records

	unheard    map[*peer]bool // contacts that have not said what they have had
	behind     map[*peer]bool // peers that have had more than this process has sent
	isCaughtUp bool
	waitedFor  int // ticks, since the last receive began
}

func newReplay(l *log) *replay {
	return &replay{log: l, receives: map[pattern][]record{}, sends: map[int][]record{}, unheard: map[*peer]bool{}, behind: map[*peer]bool{}}
}

func (r *replay) add(rec record) {
	r.unused++
	switch rec.kind {
	case chosen:
		key := pattern{AnySource, rec.tag}
		r.receives[key] = append(r.receives[key], rec)
	case receiveCut:
		key := pattern{rec.peer, rec.tag}
		r.receives[key] = append(r.receives[key], rec)
	default:
		r.sends[rec.peer] = append(r.sends[rec.peer], rec)
	}
}

// remaining returns the records that have not been used.
func (r *replay) remaining() (records []record) {
	for _, queue := range r.receives {
		records = append(records, queue...)
	}
	for _, queue := range r.sends {
		records = append(records, queue...)
	}
	return records
}

// consult gives a receive the record that may apply to it.
func (r *replay) consult(c *Call) {
	r.waitedFor = 0
	if queue := r.receives[pattern{c.Peer, c.Tag}]; len(queue) > 0 {
		c.record = &queue[0]
		if c.record.kind == chosen {
			c.source = c.record.peer
		}
	}
}

func (r *replay) useRecordOf(c *Call) {
	key := pattern{c.Peer, c.Tag}
	r.receives[key] = r.receives[key][1:]
	r.unused--
	r.review()
}

func (r *replay) choseAgain(c *Call, number int64) {
	if number != c.record.count {
		r.diverge(fmt.Sprintf("it takes message %d of rank %d where it took message %d before", number, c.source, c.record.count))
	}
	r.useRecordOf(c)
}

// endsReceive ends a receive as its record says, unless a message that an earlier receive took may still come.
func (r *replay) endsReceive(c *Call) bool {
	if c.Peer != AnySource && r.log.engine.peers[c.Peer].in.had < c.record.count {
		return false
	}
	r.useRecordOf(c)
	c.finish(c.record.err())
	return true
}

// endsSend ends a send if its record says so.
func (r *replay) endsSend(o *outbox, c *Call) bool {
	queue := r.sends[c.Peer]
	if len(queue) == 0 || queue[0].count > o.sent {
		return false
	}
	r.sends[c.Peer] = queue[1:]
	r.unused--
	r.review()
	c.finish(queue[0].err())
	return true
}

// heard takes a peer's hello. The peer may be a new process too, and have had less than it has said before.
func (r *replay) heard(p *peer, had int64, sum uint64) {
	o := &p.out
	delete(r.unheard, p)
	switch {
	case had <= o.sent:
		r.compare(o, had, sum)
	case had > o.owed:
		o.owed, o.owedSum = had, sum
		r.behind[p] = true
	}
	r.review()
}

func (r *replay) sentAgain(o *outbox) {
	if o.sent == o.owed {
		r.compare(o, o.owed, o.owedSum)
		delete(r.behind, o.peer)
		r.review()
	}
}

func (r *replay) compare(o *outbox, count int64, sum uint64) {
	own := o.droppedSum
	if count > o.dropped {
		own = o.queue.at(int(count - o.dropped - 1)).sum
	}
	if own != sum {
		r.diverge(fmt.Sprintf("its first %d messages to rank %d are not those that it sent before", count, o.peer.rank))
	}
}

func (r *replay) review() {
	e := r.log.engine
	switch {
	case r.isCaughtUp || r.log.hasFailed || len(r.unheard) > 0:
	case !r.isBehind():
		r.isCaughtUp = true
		e.config.Host.CaughtUp()
	case e.isClosing && !slices.ContainsFunc(e.known, func(p *peer) bool { return !p.out.isShut }):
		r.diverge("it calls Close before it has done all that it did before")
	}
}

// isBehind reports whether it is known by now that the predecessor has come further than this process.
func (r *replay) isBehind() bool { return r.unused > 0 || len(r.behind) > 0 }

// waivesBudget reports whether the present send is one that the predecessor has got past. The receive that made room for it may
// have followed a timeout whose record was lost, and then would not come again before the release.
func (r *replay) waivesBudget() bool { return r.isBehind() && !r.log.isConcurrent }

const beDeterministic = "the program must be deterministic apart from its receives"

func (r *replay) diverge(how string) {
	r.log.fail("has taken another course since its restart: " + how + "; " + beDeterministic)
}

// Release lets contexts end calls again. It follows [Host.CaughtUp].
func (e *Engine) Release() { e.log.replay = nil }
