package job

import (
	"fmt"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A process that holds a rank's output is taken to be part of its work, as in a shell's pipeline: a compressor, or a
// script's tee. So the job waits for it, where it stops a daemon that has let go of the output.

// daemonLinger is all that a job waits if it is to leave processes running. It lets a tee pass on what it has.
const daemonLinger = 200 * time.Millisecond

// A sequel says what is to follow an attempt. [policy] has the contract of its methods.
type sequel interface {
	willRestart() bool
	markersToRemove() (prefix string)
}

// noSequel is for what never restarts.
type noSequel struct{}

func (noSequel) willRestart() bool       { return false }
func (noSequel) markersToRemove() string { return "" }

// A teardown tells the nodes to finish or to stop, and tells the user what they found left of the ranks.
type teardown struct {
	spec    *spec.Job
	step    *step
	nodes   *nodeTable
	verdict *verdict
	sequel  sequel

	lastStop        msg.Stop
	leftovers       msg.Processes // of all nodes so far
	toldOfLingering bool
}

// finish is for a node whose ranks have all exited.
func (t *teardown) finish(n *node) {
	if n.stage != active {
		return
	}
	hasFailed := t.verdict.isDecided
	order := msg.Finish{Grace: t.spec.Grace, KeepDaemons: t.spec.KeepDaemons && !hasFailed}
	switch {
	case hasFailed:
		order.Linger = t.lingerAfterFailure()
	case t.spec.Linger != nil:
		order.Linger = *t.spec.Linger
	case t.spec.KeepDaemons:
		order.Linger = daemonLinger
	default:
		order.Linger, order.MustEnd = spec.DefaultLinger, true
	}
	t.nodes.setStage(n, dismissed)
	t.nodes.order(n, order)
}

func (t *teardown) lingerAfterFailure() time.Duration {
	if t.spec.Linger != nil {
		return min(*t.spec.Linger, t.spec.Grace)
	}
	return t.spec.Grace
}

// finishAll is for when every rank has exited.
func (t *teardown) finishAll() {
	t.verdict.phase = finishing
	t.removeMarkers()
	for _, n := range t.nodes.all {
		t.finish(n)
	}
}

// stopFor stops the ranks because of a failure, and says so in one line that ends in the consequence.
func (t *teardown) stopFor(f failure, consequence string) {
	if t.verdict.isDecided {
		t.verdict.earlierCause = t.verdict.cause
	}
	t.verdict.decide(f.status, f.cause)
	t.verdict.cause = f.cause // An earlier failure keeps the status, but this one is why the job ends.
	if f.cause != "" {
		t.step.notify(f.cause + consequence)
	}
	order := msg.Stop{Signal: syscall.SIGTERM, Grace: t.spec.Grace}
	if !f.isFault() { // After a fault, such as a reader that has gone, the output is of no use.
		order.Linger = t.lingerAfterFailure()
	}
	t.orderStop(order)
}

// stop sends every process a signal, and SIGKILL after the grace.
func (t *teardown) stop(signal syscall.Signal, grace time.Duration) {
	t.orderStop(msg.Stop{Signal: signal, Grace: grace})
}

func (t *teardown) orderStop(order msg.Stop) {
	t.verdict.phase = stopping
	t.removeMarkers()
	explained := t.verdict.explained()
	order.Status, order.Cause = explained.Status, explained.Cause
	order.AwaitsStart = t.sequel.willRestart()
	t.lastStop = order
	t.nodes.orderAll(order)
}

// settle gives up the hosts that are still starting, once no restart can have a use for them.
func (t *teardown) settle() {
	if !t.lastStop.AwaitsStart || t.sequel.willRestart() {
		return
	}
	t.lastStop.AwaitsStart = false
	for _, n := range t.nodes.all {
		if n.isInUse() && !n.hasRunRanks {
			t.nodes.order(n, t.lastStop)
		}
	}
}

func (t *teardown) removeMarkers() {
	if prefix := t.sequel.markersToRemove(); prefix != "" {
		t.nodes.orderAll(msg.RemoveMarkers{Prefix: prefix})
	}
}

// lingering tells the user of the first node that waits, and of no other.
func (t *teardown) lingering(n *node, report msg.Lingering) {
	if t.toldOfLingering {
		return
	}
	t.toldOfLingering = true
	t.step.notify(fmt.Sprintf("the ranks have ended, but their output is still held by %s on %s; waiting for it, which -linger TIME limits",
		describeProcesses(report.Holders), n.host))
}

// done takes a node's last report. Neither of the failures that it may bring would be mended by a restart.
func (t *teardown) done(n *node, report msg.Done) {
	if report.Survivors.Count > 0 {
		cause := fmt.Sprintf("could not kill %s on %s", describeProcesses(report.Survivors), n.host)
		t.verdict.isFinal = true
		t.verdict.decide(msg.StatusInternal, cause)
		t.step.notify(cause)
	}
	if report.Overdue.Count > 0 { // What was stopped may have had work to finish.
		cause := fmt.Sprintf("stopped %s on %s that still held the ranks' output after %v; -linger TIME sets another bound",
			describeProcesses(report.Overdue), n.host, spec.DefaultLinger)
		t.verdict.isFinal = true
		t.verdict.decideAndTell(failure{status: msg.StatusInternal, cause: cause})
	}
	if report.Leftovers.Count > 0 {
		report.Leftovers.Count += t.leftovers.Count
		t.leftovers = report.Leftovers
	}
	t.nodes.setStage(n, gone)
}

// tellOfLeftovers is for when the last node is done, so that all nodes share one line.
func (t *teardown) tellOfLeftovers() {
	if t.leftovers.Count > 0 {
		t.step.notify("stopped " + describeProcesses(t.leftovers) + " that the ranks left running")
	}
}
