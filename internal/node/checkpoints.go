package node

import (
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

const (
	// catchPeriod is how often a node looks whether a rank that is owed the signal has come to catch it.
	catchPeriod = 20 * time.Millisecond

	// Not every way to take a signal can be seen: signalfd cannot, and nor can any under gVisor. So a rank that is not seen to
	// catch the signal gets it anyway when it has had its time, counted from its init or else from its start.
	timeAfterInit  = time.Second
	timeAfterStart = 10 * time.Second
)

// A checkpointer gives each rank the checkpoint signal, as soon as that cannot kill a program that means to catch it.
//
// Invariant: each rank that is live at a [msg.Checkpoint] is owed one signal until it has had it, or has ended.
type checkpointer struct {
	loop  loop.Loop
	parts *Parts
	ranks *Ranks

	order msg.Checkpoint // the latest
	owed  []*Rank
	timer loop.Timer

	suspendedAt time.Time // is zero while the ranks run
}

// forwarded leaves the time for which the ranks are suspended out of their age.
func (c *checkpointer) forwarded(signal syscall.Signal) {
	now, isSuspended := c.loop.Now(), !c.suspendedAt.IsZero()
	switch {
	case signal == syscall.SIGSTOP && !isSuspended:
		c.suspendedAt = now
		c.timer.Stop()
	case signal == syscall.SIGCONT && isSuspended:
		for r := range c.ranks.live {
			r.startedAt = r.startedAt.Add(now.Sub(c.suspendedAt))
			if r.HasConnected() {
				r.connectedAt = r.connectedAt.Add(now.Sub(c.suspendedAt))
			}
		}
		c.suspendedAt = time.Time{}
		c.signalWhoIsReady()
	}
}

func (c *checkpointer) obey(order msg.Checkpoint) {
	c.order = order
	c.owed = c.ranks.liveInOrder()
	c.signalWhoIsReady()
}

// ranksAdded is for ranks that are about to start. They are not late for the last checkpoint, which the job waits for.
func (c *checkpointer) ranksAdded(ranks []*Rank) {
	if c.order.IsLast {
		c.owed = append(c.owed, ranks...)
		c.signalWhoIsReady()
	}
}

func (c *checkpointer) signalWhoIsReady() {
	if !c.suspendedAt.IsZero() {
		return
	}
	c.owed = slices.DeleteFunc(c.owed, func(r *Rank) bool { return !c.ranks.live[r] })
	var waiting []*Rank
	for _, r := range c.owed {
		if r.isRunning && c.isReady(r) {
			c.parts.Source.Signal(r, c.order.Signal)
		} else {
			waiting = append(waiting, r)
		}
	}
	c.owed = waiting
	c.timer.Stop()
	if len(c.owed) > 0 {
		c.timer = c.loop.After(catchPeriod, c.signalWhoIsReady)
	}
}

func (c *checkpointer) isReady(r *Rank) bool {
	now, use := c.loop.Now(), r.mpi()
	isOfAge := now.Sub(r.startedAt) >= max(timeAfterStart, c.order.Interval)
	if c.parts.Inspector.Catches(r, c.order.Signal) {
		r.hasCaught = true
		return use != spec.MPIWrapped || r.HasConnected() || isOfAge // A wrapper's handler says nothing of the program's.
	}
	switch {
	case r.hasCaught: // It has dropped its handler, as Python does on its way out.
		return false
	case r.HasConnected():
		return now.Sub(r.connectedAt) >= timeAfterInit
	default:
		return use == spec.NoMPI && isOfAge // An MPI program may take long to load, and is sure to connect when it has.
	}
}
