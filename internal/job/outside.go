package job

import (
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
)

// EchoTime is how long the job waits before it acts on a signal that ends it, so that an echo does not count as a second
// one. timeout(1) signals its child and then its own process group, and a hang-up comes from the shell and the kernel.
const EchoTime = 20 * time.Millisecond

// EndsAJob reports whether a signal to mpiexec stops its job, and is not just passed on.
func EndsAJob(signal syscall.Signal) bool {
	return signal == syscall.SIGINT || signal == syscall.SIGTERM || signal == syscall.SIGHUP
}

func (j *Job) signalled(signal syscall.Signal) {
	switch {
	case signal == syscall.SIGINT && j.interruptOnly():
	case signal == syscall.SIGCONT && j.spec.Node.Hold:
		j.holding.mayGo = true
	case !EndsAJob(signal):
		j.orderAll(msg.Forward{Job: j.id, Signal: signal})
	case j.now.Before(j.echoUntil):
	case j.effects.Urgency != Patient:
		if j.effects.Urgency = Immediate; j.delayed != nil && !j.echoUntil.IsZero() && !j.checkpoints.isLast {
			j.delayed() // it has yet to tell of the first
		}
		j.delayed = nil
		j.stop(syscall.SIGKILL, 0)
	default:
		j.echoUntil, j.effects.Interrupted = j.now.Add(EchoTime), signal == syscall.SIGINT && !j.judged
		reason, wasRunning := j.cutShort("got "+signalName(signal), msg.StatusSignalBase+int(signal))
		if wasRunning && j.effects.Done { // only output is left, and that may be gone before the wait is over
			j.announceStop(reason)
			return
		}
		j.delay(EchoTime, func() {
			if wasRunning && !j.lastCheckpoint(reason, signal) {
				j.announceStop(reason)
				j.stop(signal, j.spec.SignalGrace)
			}
		})
	}
}

func (j *Job) delay(longest time.Duration, step func()) {
	j.delayed, j.delayedTo = step, j.now.Add(longest)
}

// interruptOnly gives Ctrl-C to the interactive rank, if there is one.
func (j *Job) interruptOnly() bool {
	proc, r := j.interactiveRank()
	if r == nil || r.pid == 0 {
		return false
	}
	j.order(r.node, msg.Interrupt{Proc: proc})
	return true
}

// interactiveRank returns nil unless there is one, and it has not ended or been told to.
func (j *Job) interactiveRank() (msg.Proc, *rank) {
	proc := msg.Proc{Group: msg.Group{Job: j.id}}
	if list := j.spec.Node.Stdin.List; len(list) > 0 {
		proc.Rank = list[0]
	}
	if _, r := j.find(proc); j.spec.Node.Interactive && j.phase == running && r != nil && !r.ended {
		return proc, r
	}
	return proc, nil
}

// mindTime acts to the very end, since output may be waiting for a reader that has got stuck.
func (j *Job) mindTime() {
	if !j.deadline.IsZero() && j.isPast(j.deadline) {
		j.deadline = time.Time{}
		j.timeOut()
	}
	for j.delayed != nil && (j.isPast(j.delayedTo) || (j.checkpoints.isLast && j.live == 0)) {
		step := j.delayed
		j.delayed = nil
		step()
	}
}

// timeOut looks at the ranks before it stops them.
func (j *Job) timeOut() {
	reason, wasRunning := j.cutShort("the timeout of "+j.spec.Timeout.String()+" has passed", msg.StatusTimeout)
	if !wasRunning {
		return
	}
	j.announceStop(reason)
	depth := msg.Waits
	if j.spec.Watch.StacksOnTimeout {
		depth = msg.Stacks
	}
	j.delay(2*depth.Patience(), func() { j.stop(syscall.SIGTERM, j.spec.Grace) })
	j.probe(depth, func(finding Finding) {
		if j.delayed != nil { // or else a signal has cut this short
			j.effects.Notices = slices.Concat(j.effects.Notices, finding.WaitLines(), finding.StackLines())
			j.delayedTo = j.now
		}
	})
	j.mindProbes()
}

// isPast asks for the job to be woken at a moment that is not.
func (j *Job) isPast(moment time.Time) bool {
	if j.now.Before(moment) && (j.effects.Wake.IsZero() || moment.Before(j.effects.Wake)) {
		j.effects.Wake = moment
	}
	return !j.now.Before(moment)
}

// cutShort judges a job that ends for a reason outside it. If it was running, the caller has to stop it.
func (j *Job) cutShort(reason string, status int) (fullReason string, wasRunning bool) {
	j.effects.Urgency, j.history.isFinal = max(j.effects.Urgency, Impatient), true
	if j.phase == stopping {
		return reason, false
	}
	if first := j.suspects.first(); first != nil && (first.doubt == awaitingGroup || j.suspects.anyFatal()) && j.decide(first.status, first.cause) {
		j.notify(first.cause)
	}
	if j.arrivals.missing > 0 {
		reason += " while " + j.waitingFor()
	}
	j.decide(status, reason)
	j.phase = stopping
	return reason, true
}

func (j *Job) announceStop(reason string) {
	if present := j.live - j.arrivals.missing; present > 0 {
		reason += j.stopping(count(present, "rank", "ranks"))
	}
	j.notify(reason)
}
