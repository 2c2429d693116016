package job

import (
	"fmt"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
)

func (j *Job) signalled(signal syscall.Signal) {
	switch {
	case signal == syscall.SIGINT && j.interruptOnly():
	case signal != syscall.SIGINT && signal != syscall.SIGTERM && signal != syscall.SIGHUP:
		j.orderAll(msg.Forward{Job: j.id, Signal: signal})
	case j.effects.Urgency != Patient:
		j.effects.Urgency = Immediate
		j.stop(syscall.SIGKILL, 0)
	default:
		j.cutShort("got "+signalName(signal), msg.StatusSignalBase+int(signal), signal, j.spec.SignalGrace)
	}
}

// interruptOnly gives Ctrl-C to the interactive rank, if there is one and it still runs.
func (j *Job) interruptOnly() bool {
	if !j.spec.Node.Interactive || j.phase != running {
		return false
	}
	proc := msg.Proc{Group: msg.Group{Job: j.id}}
	if list := j.spec.Node.Stdin.List; len(list) > 0 {
		proc.Rank = list[0]
	}
	_, r := j.find(proc)
	if r == nil || r.pid == 0 || r.ended {
		return false
	}
	j.order(r.node, msg.Interrupt{Proc: proc})
	return true
}

// mindDeadline acts to the very end, since output may be waiting for a reader that has got stuck.
func (j *Job) mindDeadline() {
	switch {
	case j.deadline.IsZero():
	case !j.now.Before(j.deadline):
		j.deadline = time.Time{}
		j.cutShort("the timeout of "+j.spec.Timeout.String()+" has passed", msg.StatusTimeout, syscall.SIGTERM, j.spec.Grace)
	case j.effects.Wake.IsZero() || j.deadline.Before(j.effects.Wake):
		j.effects.Wake = j.deadline
	}
}

// cutShort ends the job for a reason that lies outside it.
func (j *Job) cutShort(reason string, status int, signal syscall.Signal, grace time.Duration) {
	j.effects.Urgency = max(j.effects.Urgency, Impatient)
	if j.phase == stopping {
		return
	}
	if first := j.suspects.first(); first != nil && (first.doubt == awaitingGroup || j.suspects.anyFatal()) && j.decide(first.status) {
		j.notify(first.cause)
	}
	j.decide(status)
	if j.live > 0 {
		reason += fmt.Sprintf("; stopping %s", count(j.live, "rank", "ranks"))
	}
	j.notify(reason)
	j.stop(signal, grace)
}
