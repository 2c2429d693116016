package spec

import (
	"syscall"
	"time"
)

// Recovery says what a job does about a failure, and ahead of one.
type Recovery struct {
	MaxRestarts int // of the job, or with [Node.RestartsRanks] of all its ranks together

	CheckpointSignal   syscall.Signal // 0 for none
	CheckpointInterval time.Duration  // 0 for only when mpiexec is told to terminate
}

// Watch says what the user is shown of a job's doings.
type Watch struct {
	Events          string // a file's name; empty for none
	Summary         bool
	StacksOnTimeout bool
	Stalls          bool // tell of a barrier that has stood for long
}

// WantsEvents reports whether anything reads the job's events.
func (w Watch) WantsEvents() bool { return w.Events != "" || w.Summary }

// A Query asks about running jobs.
type Query struct {
	PID    int // of one job's mpiexec; 0 lists them all
	JSON   bool
	Stacks bool
}
