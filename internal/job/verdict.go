package job

import (
	"fmt"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
)

func (j *Job) fail(f failure) {
	switch {
	case f.isFault && j.phase == stopping:
	case f.isFault && j.phase == finishing:
		j.condemn(f)
	case j.phase == running:
		j.suspects.add(f)
	}
}

// judge acts on the failures at the head of the queue that are beyond doubt.
func (j *Job) judge() {
	j.effects.Wake = time.Time{}
	for j.phase == running {
		first := j.suspects.first()
		if first == nil || (first.group != nil && first.group.spawner != nil) { // a spawn that may yet be refused counts for nothing
			return
		}
		// Once the job is sure to end, there is no waiting to see whether the whole group ends well.
		decided := first.doubt == certain || !j.now.Before(first.until) ||
			(first.doubt == awaitingGroup && (j.suspects.anyFatal() || first.group.exitedNonzero))
		if !decided {
			j.effects.Wake = first.until
			return
		}
		j.condemn(j.suspects.pop())
	}
}

func (j *Job) condemn(f failure) {
	isFirst := j.decide(f.status)
	if survives := j.spec.Survive && f.isDeath; survives || (f.othersRunOn && !j.spec.FailFast) {
		if isFirst {
			j.notify(f.cause)
		}
		if survives {
			j.bereave(f.group, f.rank)
		}
		return
	}
	if f.cause != "" {
		j.notify(f.cause + j.consequence(f))
	}
	j.stop(syscall.SIGTERM, j.spec.Grace)
}

// decide sets the job's status, unless an earlier failure has.
func (j *Job) decide(status int) (isFirst bool) {
	if j.judged {
		return false
	}
	j.judged, j.effects.Status = true, status
	return true
}

func (j *Job) consequence(f failure) string {
	if f.group == nil {
		return ""
	}
	others := j.live
	if !f.group.ranks[f.rank].ended {
		others--
	}
	if others == 0 {
		return ""
	}
	return "; stopping " + count(others, "other rank", "other ranks")
}

func (j *Job) stop(signal syscall.Signal, grace time.Duration) {
	j.phase = stopping
	j.orderAll(msg.Stop{Job: j.id, Signal: signal, Grace: grace})
}

func (j *Job) nodeDone(node int, report msg.Done) {
	j.nodesDone++
	if s := report.Survivors; s.Count > 0 {
		j.decide(msg.StatusInternal)
		j.notify(fmt.Sprintf("could not kill %s on %s", describe(s), j.plan.Hosts[node]))
	}
	if report.Leftovers.Count > 0 {
		report.Leftovers.Count += j.leftovers.Count
		j.leftovers = report.Leftovers
	}
	if j.nodesDone < len(j.plan.Hosts) {
		return
	}
	if j.leftovers.Count > 0 {
		j.notify("stopped " + describe(j.leftovers) + " that the ranks left running")
	}
	j.effects.Notices = append(j.effects.Notices, j.exits.lines()...)
}

func describe(p msg.Processes) string {
	one := fmt.Sprintf("%s, pid %d", p.Name, p.PID)
	if p.Count > 1 {
		one += ", among others"
	}
	return fmt.Sprintf("%s (%s)", count(p.Count, "process", "processes"), one)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
