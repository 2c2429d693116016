// Package job decides all that concerns a whole job: where its ranks run, when their barriers end, and what a failure leads to.
//
// It is a state machine with no I/O and no clock. [Job.Step] takes an event and the time, and returns what must be done.
// Package driver runs it on an event loop.
//
// A [Job] holds only what outlasts a restart. The rest is an attempt, which is made of small parts that each own their
// state. newAttempt lists them, and is the place to start reading. A [Joiner] is the few of those parts that the user
// of one pmiserv join needs.
package job

import (
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// A Job is the state of one job.
type Job struct {
	*lasting
	attempt *attempt
}

// lasting is what all attempts of a job share.
type lasting struct {
	spec     *spec.Job
	plan     *place.Plan
	name     string
	store    *kvs.Store
	step     *step
	recovery *recovery
	deadline time.Time // of -timeout; zero for none

	hasNameServer bool
}

// New returns a job that has not begun. Its spaces' names start with name, which must be unique on every host.
// Its keys and values count against the limit of store.
func New(name string, what spec.Job, plan place.Plan, store *kvs.Store) *Job {
	l := &lasting{spec: &what, plan: &plan, name: name, store: store, step: &step{keepsLog: what.Watch.WantsEvents()}}
	l.hasNameServer = what.Cluster.NameServer != ""
	l.recovery = newRecovery(l.spec, l.plan, l.step, name)
	return &Job{lasting: l, attempt: newAttempt(l)}
}

// Step advances the job by one event.
//
// The event comes before any alarm that is due. So a process that has been starved of CPU hears a rank's status before
// it gives up waiting for it.
func (j *Job) Step(now time.Time, event Event) Effects {
	j.step.begin(now)
	if begin, isBegin := event.(Begin); isBegin {
		j.begin(begin.Elapsed)
	} else {
		j.attempt.take(event)
	}
	j.settle()
	for j.attempt.alarms.ringNextDue() {
		j.settle()
	}

	effects := &j.step.effects
	effects.Status, effects.Cause = j.attempt.verdict.status, j.attempt.verdict.cause
	effects.WantsKeys = j.attempt.interruptions.interactiveRank() != nil
	if !effects.Restarting {
		effects.Stdin = j.attempt.stdin.progress
	}
	effects.Wake = j.attempt.alarms.next()
	return *effects
}

func (j *Job) begin(elapsed time.Duration) {
	if j.spec.Timeout > 0 {
		j.deadline = j.step.now.Add(j.spec.Timeout - elapsed)
	}
	entry := eventlog.JobStart{PID: j.spec.PID, Size: spec.Size(j.spec.Apps)}
	for _, app := range j.spec.Apps {
		entry.Commands = append(entry.Commands, app.Args)
	}
	j.step.log(entry)
	j.attempt.interruptions.timeOutAt(j.deadline)
	j.attempt.begin()
}

// settle draws the consequences of an event or an alarm, up to the end of the attempt.
func (j *Job) settle() {
	j.attempt.settle()
	if !j.attempt.isOver() {
		return
	}
	ended := j.attempt
	ended.losses.tell()
	if j.step.effects.Done {
		return
	}
	ended.teardown.tellOfLeftovers()
	pause, restarts := j.recovery.restartJob(ended.verdict, ended.nodes)
	if !restarts {
		j.step.effects.Done = true
		ended.journals.tellIfUnused()
		j.step.notify(ended.ranks.exits.lines()...)
		return
	}
	ended.exchange.close()
	j.step.effects.Restarting, j.step.effects.Stdin = true, ended.stdin.progress
	j.attempt = newAttempt(j.lasting)
	j.attempt.interruptions.timeOutAt(j.deadline)
	j.attempt.beginAfter(pause)
}

// Admits returns why a node cannot join, or nil if a [Joined] event may follow.
func (j *Job) Admits(request JoinRequest) error { return j.attempt.arrivals.admits(request) }

// Verdict returns how a job that never restarts has ended, as soon as that is certain: when it is being stopped, or is done.
func (j *Job) Verdict() (v Verdict, isCertain bool) {
	return j.attempt.verdict.explained(), j.attempt.verdict.phase == stopping || j.step.effects.Done
}

// MissingRanks lists the ranks that have not joined, in order. It is empty until the first one has.
func (j *Job) MissingRanks() []int { return j.attempt.arrivals.missingRanks() }

// Host returns where a node of the plan runs, which may be a host that a spawn has added.
func (j *Job) Host(node int) spec.Host { return j.plan.Hosts[node] }

// Restarts returns how often the job or its ranks have started again.
func (j *Job) Restarts() int { return j.recovery.restarts }

// MarkerPrefix starts the names of the files that the job may leave in the checkpoint folder. It is "" if it leaves none.
func (j *Job) MarkerPrefix() string { return j.recovery.markers.prefix() }

// Close gives back what a job that is done has stored.
func (j *Job) Close() { j.attempt.exchange.close() }
