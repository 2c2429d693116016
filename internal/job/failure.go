package job

import (
	"cmp"
	"time"

	"github.com/muster/muster/internal/msg"
)

// A failureKind is all that [policy.outcomeOf] needs to know of what has happened.
type failureKind uint8

const (
	// badStatus is a rank that has ended in good order, with a status other than 0. The others do not need it any more.
	badStatus failureKind = iota
	// death is a rank that is gone, though the others may need it.
	death
	// misconduct is a rank that has aborted the job, or that lives and cannot go on.
	misconduct
	// fault is not the program's doing, as a lost host is not. It counts even when the ranks are gone.
	fault
	// lastingFault is a fault that a restart would not mend, such as a program that is not there.
	lastingFault
)

// A doubt is what a failure waits for before it counts.
type doubt uint8

const (
	certain        doubt = iota
	awaitingExit         // a closed connection: the rank's status will say more
	awaitingSignal       // killed by a signal that may have been sent to mpiexec too
	awaitingGroup        // status 0 without finalize: no failure if the whole group ends so
)

// A failure is a candidate for the verdict.
type failure struct {
	kind   failureKind
	rank   *rank // nil unless a rank is to be named
	status int
	cause  string // the line for the user

	// mayBeAbort marks what may be an abort of some of a world's ranks. MPICH announces that itself, and carries it out by exit.
	mayBeAbort bool

	doubt doubt
	until time.Time // when the doubt ends
}

// misconductOf describes what a rank did, which follows its name.
func misconductOf(r *rank, status int, did string) failure {
	return failure{kind: misconduct, rank: r, status: status, cause: r.String() + " " + did}
}

// deathOf describes a rank that has ended. The circumstances follow how it did.
func deathOf(r *rank, circumstances string) failure {
	status := cmp.Or(r.exit.status(), msg.StatusFailed)
	return failure{kind: death, rank: r, status: status, cause: r.String() + " " + r.exit.String() + circumstances}
}

// inDoubt returns the failure with a doubt that lasts until that time at most.
func (f failure) inDoubt(d doubt, until time.Time) failure {
	f.doubt, f.until = d, until
	return f
}

func (f failure) isFault() bool { return f.kind == fault || f.kind == lastingFault }

// isGrave reports whether the failure is certain, and more than a bad status.
func (f failure) isGrave() bool { return f.doubt == certain && f.kind != badStatus }
