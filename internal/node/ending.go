package node

import (
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/streams"
)

const (
	// settle is how long a process that has closed its output may take to exit before it counts as left behind.
	settle = 100 * time.Millisecond
	// taskPatience is how long a node whose processes are gone waits for its [Tasks].
	taskPatience = 2 * time.Second
)

// A Stage is how far a node is on its way out.
type Stage uint8

// The stages come in this order. A node may skip Lingering.
const (
	Active    Stage = iota
	Lingering       // The ranks have exited, and their output has not ended.
	Stopping        // The source is ending the processes.
	Closing         // The processes are gone, and the services are closing.
	Draining        // The last output and the last tasks are awaited.
	Done
)

// An ending takes a node through its stages.
//
// Invariant: the stage only rises. [msg.Done] is reported once, and is the last report.
type ending struct {
	parts  *Parts
	loop   loop.Loop
	log    hclog.Logger
	report func(msg.Report)
	ranks  *Ranks
	tasks  *Tasks
	output *streams.Output
	input  *streams.Input

	stage  Stage
	timer  loop.Timer // of the present stage
	linger *linger    // is set in the stage Lingering

	isFinish     bool     // The ranks have ended by themselves, so what the source finds was left behind.
	remains      *Remains // is nil until the source has ended
	overdue      msg.Processes
	givesUpTasks bool
}

func (e *ending) finish(order msg.Finish) {
	if e.stage != Active {
		return
	}
	e.isFinish = true
	e.awaitOutput(order.Linger, func(holders msg.Processes) {
		if order.MustEnd {
			e.overdue = holders
		}
		e.terminate(End{Signal: syscall.SIGTERM, Settle: settle, Spare: order.KeepDaemons}, order.Grace)
	})
}

func (e *ending) stop(order msg.Stop) {
	how := End{Signal: order.Signal, IsPassedOn: order.IsPassedOn && order.Signal != syscall.SIGKILL}
	switch {
	case e.stage == Active && order.Linger > 0 && len(e.ranks.live) == 0:
		e.awaitOutput(order.Linger, func(msg.Processes) { e.terminate(how, order.Grace) })
	case e.stage < Stopping, e.stage == Stopping && order.Signal == syscall.SIGKILL:
		e.terminate(how, order.Grace)
	}
}

// awaitOutput calls then when nothing holds the ranks' output any more, or else after bound, with what still does.
func (e *ending) awaitOutput(bound time.Duration, then func(holders msg.Processes)) {
	e.stage = Lingering
	e.linger = &linger{loop: e.loop, output: e.output, inspector: e.parts.Inspector, report: e.report, bound: bound, then: then}
	e.linger.begin()
}

func (e *ending) outputEnded() {
	if e.stage == Lingering {
		e.linger.end(msg.Processes{})
	} else {
		e.reportIfDone()
	}
}

func (e *ending) terminate(how End, grace time.Duration) {
	e.log.Debug("stopping", "signal", int(how.Signal))
	if e.stage == Lingering {
		e.linger.cancel()
	}
	e.stage = Stopping
	e.timer.Stop()
	e.tasks.cancel() // A debugger would hold its rank.
	if how.Signal != syscall.SIGKILL && !how.Spare {
		e.timer = e.loop.After(how.Settle+grace, func() { e.terminate(End{Signal: syscall.SIGKILL}, 0) })
	}
	if e.remains == nil {
		e.parts.Source.End(how)
	}
	e.closeIfStopped()
}

func (e *ending) sourceEnded(remains Remains) {
	e.remains = &remains
	e.closeIfStopped()
}

func (e *ending) closeIfStopped() {
	if e.stage != Stopping || e.remains == nil {
		return
	}
	e.stage = Closing
	e.timer.Stop()
	e.closeServices(e.parts.Services)
}

func (e *ending) closeServices(open Services) {
	if len(open) > 0 {
		open[0].Close(func() { e.closeServices(open[1:]) })
		return
	}
	e.stage = Draining
	e.timer = e.loop.After(taskPatience, func() {
		e.givesUpTasks = true
		e.reportIfDone()
	})
	clear(e.ranks.live) // Their source has not seen the last of them end.
	e.output.Seal()
	e.reportIfDone()
}

func (e *ending) reportIfDone() {
	if e.stage != Draining || !e.output.HasEnded() || (!e.tasks.isIdle() && !e.givesUpTasks) {
		return
	}
	e.stage = Done
	e.timer.Stop()
	report := msg.Done{Survivors: e.remains.Survivors, Overdue: e.overdue, InputRead: e.input.Close()}
	if e.isFinish && e.overdue.Count == 0 {
		report.Leftovers = e.remains.Leftovers
	}
	e.report(report)
}
