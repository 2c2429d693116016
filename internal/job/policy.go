package job

import "github.com/muster/muster/internal/spec"

// An outcome is what a failure leads to.
type outcome uint8

const (
	stopRanks   outcome = iota // The status is set, and all ranks are stopped. See [recovery.willRestartJob] for what follows.
	runOn                      // The status is set, and the other ranks are left alone.
	dropRank                   // The same, and the others are told to go on without the rank.
	outliveRank                // The others are told by PMIx, and may make up for it. See [survival].
	restartRank                // The rank starts again, and nothing is held against the job.
	awaitMove                  // The rank's host is shutting down, and all its ranks will start again elsewhere. See [moves].
)

// A policy applies the user's options to failures. It alters nothing.
type policy struct {
	spec     *spec.Job
	recovery *recovery
	verdict  *verdict
}

// outcomeOf says what a failure leads to. Nothing else does.
func (p policy) outcomeOf(f failure) outcome {
	hasExited := f.kind == death || f.kind == badStatus
	// If the whole job is to start again, the work that the others would still do is lost anyway.
	failsFast := p.spec.FailFast || (p.recovery.mayRestartJob(p.verdict) && !p.spec.Node.RunsOn)
	switch {
	case hasExited && f.rank.node().leavingFor != "" && f.rank.group.needsEveryRank():
		return awaitMove
	case hasExited && p.canRestartNow(f.rank):
		return restartRank
	case hasExited && f.rank.group.needsEveryRank():
		return stopRanks
	case f.kind == death && outlives(p.spec, f.rank):
		return outliveRank
	case f.kind == death && p.spec.Node.FaultTolerant && f.rank.group.speaksPMIx:
		return stopRanks
	case f.kind == death && p.spec.Node.RunsOn && (f.rank.state != uninited || !f.rank.group.awaitsEveryInit()):
		return dropRank
	case f.kind == badStatus && !failsFast:
		return runOn
	default:
		return stopRanks
	}
}

// mayRestart reports whether a rank that has ended, or seems to be ending, may yet start again.
func (p policy) mayRestart(r *rank) bool {
	hasFailed := r.state == inited || r.exit.status() != 0
	isPastClose := r.group.journal != nil && r.group.journal.isClosed
	return p.recovery.mayRestartRanks(p.verdict) && p.verdict.phase == running && hasFailed && !r.dropped && !isPastClose
}

func (p policy) canRestartNow(r *rank) bool {
	return p.mayRestart(r) && r.ended && !r.group.isRetired && r.node().stage == active
}

// willRestart reports whether another attempt is to follow, as far as is known yet.
func (p policy) willRestart() bool { return p.recovery.willRestartJob(p.verdict) }

// markersToRemove returns the prefix of the job's markers if no later attempt can need them, or else "".
func (p policy) markersToRemove() string {
	if p.willRestart() {
		return ""
	}
	return p.recovery.markers.prefix()
}
