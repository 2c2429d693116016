package job

import (
	"syscall"
	"time"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/msg"
)

// An Event is something that happens to a [Job] or a [Joiner].
type Event interface{ isEvent() }

type (
	// Begin is the first event.
	Begin struct {
		Elapsed time.Duration // since the command began, which counts against its timeout
	}
	// Reported brings a report from the node with that index in the plan.
	Reported struct {
		Node   int
		Report msg.Report
	}
	// Joined brings a node that [Job.Admits]. Its index is the number of those that came before it.
	Joined struct{ Request JoinRequest }
	// Lost says that a node cannot be started, or heard from any more.
	Lost struct {
		Node  int
		Cause string
		Blame Blame
		// TimeToLive is how long its ranks may still run. It is 0 only if none can have started.
		TimeToLive time.Duration
		// IsSuspended says that TimeToLive begins only when its allocation is resumed, which the job will not hear of.
		IsSuspended bool
	}
	// HostSignalled is a signal that was sent to the agent of a node.
	HostSignalled struct {
		Node     int
		Signal   syscall.Signal
		IsInStep bool // The agent is a task of a Slurm step, and so stands for its ranks. Any other reports only signals that end a job.
	}
	// Ordered brings an order of its server to a [Joiner].
	Ordered struct{ Order msg.Order }
	// Judged brings the verdict of its job to a [Joiner] that waits for it.
	Judged struct{ Verdict Verdict }
	// Mailed brings a letter from another job.
	Mailed struct{ Letter msg.Letter }
	// Stored is the end of a request of [Effects.Storage].
	Stored struct {
		Request msg.Journaled
		Reply   journal.Message
		Err     error
	}
	// NameServerLost says that no letter can come or go any more.
	NameServerLost struct{}
	// Asked wants an [Overview] with that ID.
	Asked struct {
		ID    uint64
		Depth msg.Depth
	}
	// Signalled is a signal sent to the command.
	Signalled struct{ Signal syscall.Signal }
	// Resized gives the new size of the command's terminal.
	Resized struct{ Rows, Columns int }
	// Read brings the piece of stdin that [Effects.ReadStdin] asked for. An empty one is end of file.
	Read struct {
		Data  []byte
		Limit int // the most that the piece could have held, if that is known
	}
	// Typed comes in place of the first Read from a terminal: there is input, and it has been left where it is.
	Typed struct{}
	// Fault is a failure outside the nodes, such as output that cannot be written. An empty Cause is not reported.
	Fault struct {
		Status int
		Cause  string
		File   string // that output has been lost for, if some has
	}
	// Woken is due at [Effects.Wake].
	Woken struct{}
)

func (Begin) isEvent()          {}
func (Reported) isEvent()       {}
func (Joined) isEvent()         {}
func (Lost) isEvent()           {}
func (HostSignalled) isEvent()  {}
func (Ordered) isEvent()        {}
func (Judged) isEvent()         {}
func (Stored) isEvent()         {}
func (Mailed) isEvent()         {}
func (NameServerLost) isEvent() {}
func (Asked) isEvent()          {}
func (Signalled) isEvent()      {}
func (Resized) isEvent()        {}
func (Read) isEvent()           {}
func (Typed) isEvent()          {}
func (Fault) isEvent()          {}
func (Woken) isEvent()          {}
