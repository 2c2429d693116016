package overlay

import (
	"time"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
)

const (
	// batchDelay is the longest that a routine report waits for others.
	batchDelay = 10 * time.Millisecond
	// fullBatch is the size in bytes at which a batch waits no longer.
	fullBatch = 16 << 10
)

// A reporter sends up what an agent and its own nodes have to say, with the routine reports in batches. A batch goes before
// any other message, and with the exit of a node's last rank, so neither a fence, a failure nor the end of a job waits for it.
//
// Invariant: messages leave in the order in which they have come.
type reporter struct {
	loop loop.Loop
	up   func(from Address, message any)

	running map[Address]int // how many ranks each node has that have not exited
	from    Address         // whose the batch is
	batch   ReportBatch
	timer   loop.Timer // runs while the batch is not empty
}

func newReporter(l loop.Loop, up func(Address, any)) *reporter {
	return &reporter{loop: l, up: up, running: map[Address]int{}}
}

// send is for a message that must not wait.
func (r *reporter) send(from Address, message any) {
	r.flush()
	r.up(from, message)
}

func (r *reporter) report(from Address, report msg.Report) {
	if from != r.from {
		r.flush()
		r.from = from
	}
	wasLastExit := r.countRanks(from, report)
	wasEmpty := len(r.batch.Packed) == 0
	switch isRoutine := r.batch.Add(report); {
	case !isRoutine:
		r.send(from, report)
	case wasLastExit || len(r.batch.Packed) >= fullBatch:
		r.flush()
	case wasEmpty:
		r.timer = r.loop.After(batchDelay, r.flush)
	}
}

func (r *reporter) countRanks(node Address, report msg.Report) (wasLastExit bool) {
	switch report.(type) {
	case msg.Started:
		r.running[node]++
	case msg.Exited:
		r.running[node]--
		return r.running[node] <= 0
	case msg.Done:
		delete(r.running, node)
	}
	return false
}

func (r *reporter) flush() {
	if len(r.batch.Packed) == 0 {
		return
	}
	batch := r.batch
	r.timer.Stop()
	r.batch, r.timer = ReportBatch{}, loop.Timer{}
	r.up(r.from, batch)
}
