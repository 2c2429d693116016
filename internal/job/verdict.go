package job

import (
	"fmt"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
)

func (j *Job) fail(f failure) {
	switch {
	case f.isFault && j.phase == stopping:
	case f.isFault && (j.phase == finishing || j.phase == pausing):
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
	if j.revives(f) {
		return
	}
	isFirst := j.decide(f.status, f.cause)
	failsFast := j.spec.FailFast || (j.willRestart() && !j.spec.Survive)
	if survives := j.spec.Survive && f.isDeath; survives || (f.othersRunOn && !failsFast) {
		if isFirst && !f.mayBeAbort {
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
	j.effects.Cause = f.cause
	order := msg.Stop{Signal: syscall.SIGTERM, Grace: j.spec.Grace}
	if !f.isFault { // after a fault, such as a reader that has gone, the output is of no use
		order.Linger = lingerAfterFailure(j.spec)
	}
	j.orderStop(order)
}

// decide sets the job's status, unless an earlier failure has.
func (j *Job) decide(status int, cause string) (isFirst bool) {
	if j.judged {
		return false
	}
	j.judged, j.effects.Status, j.effects.Cause = true, status, cause
	return true
}

func (j *Job) consequence(f failure) string {
	if f.group == nil {
		return ""
	}
	others := j.live - j.arrivals.missing
	if !f.group.ranks[f.rank].ended {
		others--
	}
	if others == 0 {
		return ""
	}
	return j.stopping(count(others, "other rank", "other ranks"))
}

func (j *Job) stopping(whom string) string {
	if j.plan.Arrival == place.Dialling {
		return "; disconnecting " + whom
	}
	return "; stopping " + whom
}

func (j *Job) stop(signal syscall.Signal, grace time.Duration) {
	j.orderStop(msg.Stop{Signal: signal, Grace: grace})
}

func (j *Job) orderStop(order msg.Stop) {
	j.phase = stopping
	j.removeMarkersIfLast()
	order.Job, order.Status, order.Cause = j.id, j.effects.Status, j.effects.Cause
	j.orderAll(order)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
