package node

import (
	"context"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/ioloop"
)

// settle is how long a process that has closed its output may take to exit before it counts as left behind.
const settle = 100 * time.Millisecond

type stage uint8

const (
	active    stage = iota
	lingering       // the ranks have exited, and their output has not ended
	stopping        // the keeper is ending what is below it
	draining        // the processes are gone
	done
)

// ending is how far a node is on its way out.
type ending struct {
	stage     stage
	timer     *ioloop.Timer
	finish    *msg.Finish // set if the ranks ended by themselves, so that what the keeper finds was left behind
	linger    *linger     // set in that stage
	overdue   msg.Processes
	keeperEnd keeper.Outcome
	cancels   []func() // of the work off the loop
}

// offLoop does work that blocks, and has the loop call then. A stop cancels the work, and the node is not done before it is.
func (n *Node) offLoop(patience time.Duration, work func(context.Context), then func()) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	n.ending.cancels = append(n.ending.cancels, cancel)
	n.working++
	go func() {
		defer cancel()
		work(ctx)
		n.IO.Post(func() {
			if n.working--; n.working == 0 {
				n.ending.cancels = nil
			}
			then()
			n.reportIfDone()
		})
	}()
}

func (n *Node) finish(order msg.Finish) {
	if n.ending.stage != active {
		return
	}
	n.ending.finish = &order
	n.awaitOutput(order.Linger, func(holders msg.Processes) {
		if order.MustEnd {
			n.ending.overdue = holders
		}
		n.stopLeftovers()
	})
}

func (n *Node) outputEnded() {
	if n.ending.stage == lingering {
		n.ending.linger.end(msg.Processes{})
	} else {
		n.reportIfDone()
	}
}

func (n *Node) stopLeftovers() {
	if !n.ending.finish.KeepDaemons || n.keeper == nil {
		n.terminate(unix.SIGTERM, settle, n.ending.finish.Grace)
		return
	}
	n.ending.stage = stopping
	n.ending.timer.Stop()
	n.keeper.Release()
}

func (n *Node) stop(order msg.Stop) {
	switch stage := n.ending.stage; {
	case stage == active && order.Linger > 0 && len(n.ranks) == 0:
		n.awaitOutput(order.Linger, func(msg.Processes) { n.terminate(order.Signal, 0, order.Grace) })
	case stage < stopping, stage == stopping && order.Signal == unix.SIGKILL:
		n.terminate(order.Signal, 0, order.Grace)
	}
}

func (n *Node) terminate(signal syscall.Signal, after, grace time.Duration) {
	n.log.Debug("stopping", "signal", int(signal))
	n.ending.stage = stopping
	n.ending.timer.Stop()
	for _, cancel := range n.ending.cancels { // a debugger would hold its rank
		cancel()
	}
	if signal != unix.SIGKILL {
		n.ending.timer = n.IO.After(after+grace, func() { n.terminate(unix.SIGKILL, 0, 0) })
	}
	if n.keeper != nil {
		n.keeper.End(signal, after)
	}
	if n.singleton != nil {
		n.singleton.stop(signal)
	}
	n.drainIfStopped()
}

func (n listener) Died(err error) {
	cause := err.Error()
	if limit := n.limitBehind(err); limit != "" {
		cause = "the job has reached " + limit
	}
	n.report(msg.Broken{Cause: "on " + n.Hostname + ", " + cause})
}

func (n listener) Gone(outcome keeper.Outcome) {
	n.keeper, n.ending.keeperEnd = nil, outcome
	n.drainIfStopped()
}

func (n *Node) drainIfStopped() {
	if n.ending.stage != stopping || n.keeper != nil || n.singleton != nil || !n.pmix.close() {
		return
	}
	n.ending.stage = draining
	n.ending.timer.Stop()
	for _, r := range n.ranks {
		r.hangUp()
	}
	if n.port != nil {
		n.port.close()
	}
	for id := range n.groups {
		n.server.Remove(id)
	}
	n.output.seal()
	n.reportIfDone()
}

func (n *Node) reportIfDone() {
	if n.ending.stage != draining || len(n.output.open) > 0 || n.working > 0 {
		return
	}
	n.ending.stage = done
	report := msg.Done{Survivors: msg.Processes(n.ending.keeperEnd.Survivors), Overdue: n.ending.overdue}
	if n.ending.finish != nil && report.Overdue.Count == 0 {
		report.Leftovers = msg.Processes(n.ending.keeperEnd.Leftovers)
	}
	n.report(report)
}
