package foreground

import (
	"syscall"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pool"
)

// A poolLink is the [extra] of a job in a pool. It tells the nodes which slots they have, and borrows more for a spawn.
type poolLink struct {
	job     *realJob
	session *pool.Session
}

// poolEvents are for a job that is about to be made.
func poolEvents(r *realJob) pool.SessionEvents {
	return pool.SessionEvents{
		Signalled: func(signal syscall.Signal) {
			if r.signals.isNews(signal, true) {
				r.Step(job.Signalled{Signal: signal})
			}
		},
		Closed: func(err error) {
			if err != nil {
				r.Step(job.Fault{Status: msg.StatusInternal, Cause: err.Error()})
			}
			r.leaveIfDone()
		},
	}
}

func (l poolLink) adapt(node int, order msg.Order) msg.Order {
	return l.session.Apply(order, l.job.hostOf(node))
}

func (l poolLink) intercept(node int, report msg.Report) (isTaken bool) {
	spawn, isSpawn := report.(msg.Spawn)
	if !isSpawn {
		return false
	}
	l.job.Loop.Defer(func() {
		l.session.Borrow(spawn, func(placed msg.Spawn) { l.job.Step(job.Reported{Node: node, Report: placed}) })
	})
	return true
}

func (l poolLink) stepped(before, after job.Effects) {
	if after.Restarting {
		l.session.Restart()
	}
	if after.Done && !before.Done {
		l.session.End(after.Status)
	}
}

func (l poolLink) isClosed() bool { return l.session.IsClosed() }
