package job

import (
	"cmp"
	"iter"
)

// A phase is how far an attempt has come. It decides which failures still count.
type phase uint8

const (
	running   phase = iota
	pausing         // the last attempt has ended, and this one has not begun
	finishing       // every rank has exited, so only faults count
	stopping        // what ranks do from here on is a consequence, so nothing counts
)

// A Verdict is a job's status, and the line that explains that status.
type Verdict struct {
	Status int
	Cause  string
}

// A verdict finds the failure that an attempt's status comes from.
//
// A dying rank's connection closes before its status is known, and its peers may crash or abort in between. So failures
// queue by their first sign, and only the head of the queue is handed out, once it is beyond doubt.
//
// Invariant: the status is set once, by the first failure that is acted on. There are two exceptions: see [losses] and
// [interruptions.hostSignalled].
type verdict struct {
	step   *step
	alarms *alarms

	phase     phase
	suspects  suspects
	doubtEnds alarm

	isDecided    bool
	status       int
	cause        string
	earlierCause string // of the status, if a later failure has stopped the job and is the cause
	isFinal      bool   // something has happened that a restart would not mend
}

// fail takes note of a failure, if it counts in this phase.
func (v *verdict) fail(f failure) {
	if f.kind == lastingFault {
		v.isFinal = true
	}
	if v.phase == running || (f.isFault() && v.phase != stopping) {
		v.suspects.add(f)
	}
}

// failNode is for a node that is lost or broken. Its ranks' connections may have closed first, and their statuses will never come.
func (v *verdict) failNode(n *node, f failure) {
	v.suspects.removeNode(n, awaitingExit)
	v.fail(f)
}

// isInDoubt reports whether some failure has yet to be acted on.
func (v *verdict) isInDoubt() bool { return v.suspects.first() != nil }

// failuresBeyondDoubt takes failures off the head of the queue, until one is in doubt or the job is being stopped.
func (v *verdict) failuresBeyondDoubt() iter.Seq[failure] {
	return func(yield func(failure) bool) {
		v.alarms.cancel(&v.doubtEnds)
		for v.phase != stopping && v.isInDoubt() {
			first := *v.suspects.first()
			if first.rank != nil && first.rank.group.spawner != nil { // A spawn that may yet be refused counts for nothing.
				return
			}
			if !v.isBeyondDoubt(first) {
				v.alarms.set(&v.doubtEnds, first.until, func() {}) // It only has the queue looked at again.
				return
			}
			v.suspects.remove(first.rank, first.doubt)
			if !yield(first) {
				return
			}
		}
	}
}

func (v *verdict) isBeyondDoubt(f failure) bool {
	// Once the job is sure to fail, there is no waiting to see whether the whole group ends well.
	cannotEndWell := f.doubt == awaitingGroup && (v.suspects.grave > 0 || f.rank.group.exitedNonzero)
	return f.doubt == certain || !v.step.now.Before(f.until) || cannotEndWell
}

// decide sets the status, unless an earlier failure has.
func (v *verdict) decide(status int, cause string) {
	if !v.isDecided {
		v.isDecided = true
		v.status, v.cause = status, cause
	}
}

// explained is for a user who has seen none of the job's lines, and so must be told of the failure that has set the status.
func (v *verdict) explained() Verdict {
	if v.earlierCause != "" && v.cause != "" {
		return Verdict{v.status, v.earlierCause + "; later, " + v.cause}
	}
	return Verdict{v.status, cmp.Or(v.cause, v.earlierCause)}
}

// decideAndTell is for a failure that does not stop the job. Only the first such gets a line.
func (v *verdict) decideAndTell(f failure) {
	if !v.isDecided && !f.mayBeAbort {
		v.step.notify(f.cause)
	}
	v.decide(f.status, f.cause)
}

// cutShort ends the judging for a reason outside the job. A failure that is in doubt still comes first if waiting could only
// have confirmed it.
func (v *verdict) cutShort(status int, reason string) {
	if v.phase == stopping {
		return
	}
	if first := v.suspects.first(); first != nil && (first.doubt == awaitingGroup || v.suspects.grave > 0) {
		v.decideAndTell(failure{status: first.status, cause: first.cause})
	}
	v.decide(status, reason)
	v.phase = stopping
}
