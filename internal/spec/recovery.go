package spec

import (
	"syscall"
	"time"
)

// Recovery says what a job does about a failure, and ahead of one.
type Recovery struct {
	MaxRestarts int // MaxRestarts counts restarts of the job, or with [Node.RestartsRanks] of all its ranks together.

	CheckpointSignal   syscall.Signal // CheckpointSignal is 0 for none.
	CheckpointInterval time.Duration  // If it is 0, the signal is sent only when mpiexec is told to terminate.
}

// Watch says what the user is shown of a job's doings.
type Watch struct {
	Events          string // Events is the name of the file for -events, or "".
	Summary         bool
	StacksOnTimeout bool
	Stalls          Audience // Stalls is who is told when ranks have waited long at a barrier.
}

// An Audience is who reads the lines that a job prints unasked.
type Audience uint8

// These are the audiences.
const (
	Nobody     Audience = iota
	AtTerminal          // Someone watches, and is told early and each time.
	InLog               // Someone reads it later, and is told late and once.
)

// WantsEvents reports whether anything reads the job's events.
func (w Watch) WantsEvents() bool { return w.Events != "" || w.Summary }

// A Query asks about running jobs.
type Query struct {
	PID      int    // PID is that of one job's mpiexec. With 0 and no SlurmJob, all jobs are listed.
	SlurmJob string // SlurmJob asks about each mpiexec of that job, by the name that squeue shows.
	JSON     bool
	Stacks   bool
}
