package job

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A Joiner stands for the job in one pmiserv join, whose node has dialled a job on a server. It has the same events and
// effects as a [Job], with the one node 0, and reaches its verdict by the same parts.
//
// It passes the node's reports on to the server, and keeps the ranks' streams and signals to this side. The server is
// trusted with the job and not with this host, so its orders are checked, and only some are obeyed.
//
// Invariant: if a line says why the ranks are stopped, the status is the one that goes with that line.
type Joiner struct {
	spec    *spec.Job
	name    string // of the job
	request JoinRequest

	step     *step
	alarms   *alarms
	nodes    *nodeTable
	node     *node
	verdict  *verdict
	teardown *teardown
	stdin    *stdinRelay

	signalledAt time.Time // first by a signal that ends a job
	isJudged    bool      // The server has sent the job's verdict.
}

// NewJoiner returns a Joiner that waits for the server's answer to a request. The one app of what is the program to run.
func NewJoiner(name string, what spec.Job, request JoinRequest) *Joiner {
	j := &Joiner{spec: &what, name: name, request: request, step: new(step)}
	j.alarms = &alarms{step: j.step}
	j.nodes = newNodeTable(j.step, nil)
	j.node = j.nodes.add(request.Host, false)
	j.verdict = &verdict{step: j.step, alarms: j.alarms}
	j.teardown = &teardown{spec: j.spec, step: j.step, nodes: j.nodes, verdict: j.verdict, sequel: noSequel{}}
	j.stdin = &stdinRelay{step: j.step, nodes: j.nodes}
	return j
}

// Step advances the Joiner by one event. The end of the link to the server is a [Lost].
func (j *Joiner) Step(now time.Time, event Event) Effects {
	j.step.begin(now)
	j.take(event)
	j.alarms.ringNextDue() // The timeout is the only one.

	effects := &j.step.effects
	effects.Status, effects.Cause = j.verdict.status, j.verdict.cause
	effects.Done = j.isDone()
	effects.Wake = j.alarms.next()
	return *effects
}

func (j *Joiner) isDone() bool {
	if j.verdict.phase == stopping {
		return !j.node.isInUse()
	}
	return j.node.stage == gone && (j.isJudged || !j.request.AwaitsVerdict)
}

func (j *Joiner) take(event Event) {
	switch event := event.(type) {
	case Begin:
		if j.spec.Timeout > 0 {
			j.alarms.setAfter(new(alarm), j.spec.Timeout-event.Elapsed, j.timeOut)
		}
	case Ordered:
		j.obey(event.Order)
	case Judged:
		j.isJudged = true
		if event.Verdict != (Verdict{}) {
			j.stopForJob(event.Verdict)
		}
	case Reported:
		j.receive(event.Report)
	case Lost:
		if !j.step.effects.Done {
			j.giveUp(msg.StatusInternal, event.Cause)
		}
	case Signalled:
		j.signalled(event.Signal)
	case Resized:
		j.nodes.orderAll(msg.Resize{Rows: event.Rows, Columns: event.Columns})
	case Read:
		j.stdin.passRead(event)
	case Typed:
		j.stdin.pass(msg.Input{Offer: true})
	case Fault:
		j.giveUp(event.Status, event.Cause)
	}
}

// obey takes an order of the server. It sets its own signal and times, since with a server's the ranks might never end.
func (j *Joiner) obey(order msg.Order) {
	switch order := order.(type) {
	case msg.Launch:
		j.launch(order)
	case msg.Stop:
		j.stopForJob(Verdict{order.Status, order.Cause})
	case msg.Finish:
		j.teardown.finish(j.node)
	case msg.Probe: // A deeper one would look at this host's processes.
		j.nodes.orderAll(msg.Probe{ID: order.ID, Depth: msg.Waits})
	case msg.Mapped, msg.FenceDone, msg.WatchBarriers, msg.Answer, msg.Fetch:
		j.nodes.orderAll(order)
	}
}

// launch runs this side's own program, whatever the order says.
func (j *Joiner) launch(order msg.Launch) {
	if j.node.stage != unused || j.verdict.phase == stopping || !j.wasAskedFor(order) {
		j.giveUp(msg.StatusInternal, "the server has ordered ranks that were not asked for")
		return
	}
	app := j.spec.Apps[0]
	app.Ranks = order.Size
	order.Apps, order.Panes = []spec.App{app}, nil
	j.nodes.order(j.node, order)
}

func (j *Joiner) wasAskedFor(order msg.Launch) bool {
	if len(order.Turns) != len(order.Ranks) || order.Neighbors < 0 || order.Neighbors > order.Size {
		return false
	}
	last := -1
	for local, rank := range order.Ranks {
		if rank <= last || order.Turns[local] < 0 {
			return false
		}
		last = rank
	}
	return order.Size == j.request.Size && last >= 0 && last < order.Size && len(order.Ranks) <= j.request.Count
}

// receive takes a report of the node.
func (j *Joiner) receive(report msg.Report) {
	switch report := report.(type) {
	case msg.InputTaken:
		j.stdin.taken(j.node, report)
	case msg.Lingering:
		j.teardown.lingering(j.node, report)
	case msg.Started:
		j.node.hasRunRanks = true
		j.tellServer(report)
	case msg.Launched:
		if j.spec.Node.RelaysStdin(1) {
			j.stdin.begin([]*node{j.node})
		}
		j.tellServer(report)
	case msg.Exited:
		if report.Status() != 0 { // The server says what it means for the job, and gives the line.
			j.verdict.decide(report.Status(), "")
		}
		j.tellServer(report)
	case msg.Done:
		j.teardown.done(j.node, report)
		j.teardown.tellOfLeftovers()
		if !j.request.AwaitsVerdict {
			report.Overdue = msg.Processes{} // It fails only this join, since the others may still be at work.
		}
		j.tellServer(report)
	default:
		j.tellServer(report)
	}
}

func (j *Joiner) tellServer(report msg.Report) {
	j.step.effects.Reports = append(j.step.effects.Reports, report)
}

// signalled leaves it to the program what a signal means, and kills it at the second one that would end a job.
func (j *Joiner) signalled(signal syscall.Signal) {
	switch {
	case !endsAJob(signal):
		j.nodes.orderAll(msg.Forward{Signal: signal})
	case !j.node.hasRunRanks:
		j.giveUp(msg.StatusSignalBase+int(signal), "")
	case j.awaitsOnlyVerdict() && j.step.now.Sub(j.signalledAt) >= echoTime:
		j.giveUp(msg.StatusSignalBase+int(signal), "got "+signalName(signal)+" while waiting for the job's other ranks to end")
	case j.signalledAt.IsZero():
		j.signalledAt = j.step.now
		j.step.hurry(Impatient)
		j.nodes.orderAll(msg.Forward{Signal: signal})
	case j.step.now.Sub(j.signalledAt) >= echoTime:
		j.nodes.orderAll(msg.Forward{Signal: syscall.SIGKILL})
	}
}

func (j *Joiner) awaitsOnlyVerdict() bool { return j.node.stage == gone && !j.isDone() }

func (j *Joiner) timeOut() {
	j.step.hurry(Impatient)
	j.giveUp(msg.StatusTimeout, "the timeout has passed")
}

// giveUp stops the ranks for a reason of this side's own.
func (j *Joiner) giveUp(status int, cause string) {
	if j.node.isInUse() {
		why := cmp.Or(cause, fmt.Sprint("it ends with status ", status))
		j.tellServer(msg.Broken{Status: status, Cause: fmt.Sprintf("pmiserv join on %s has given up: %s", j.node.host, why)})
	}
	j.stop(status, cause)
}

func (j *Joiner) stopForJob(v Verdict) {
	if v.Cause != "" {
		v.Cause = "job " + j.name + ": " + v.Cause
	}
	j.stop(v.Status, v.Cause)
}

// stop does nothing to ranks that are being stopped already.
func (j *Joiner) stop(status int, cause string) {
	if j.verdict.phase == stopping {
		return
	}
	if cause != "" { // A rank of ours that has died meanwhile has no line, and most likely died of this.
		j.verdict.status = status
	}
	j.teardown.stopFor(failure{kind: fault, status: status, cause: cause}, "")
}
