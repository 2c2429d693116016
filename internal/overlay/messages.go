package overlay

import (
	"syscall"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tunnel"
)

// Types returns what the links between mpiexec and its agents carry.
func Types() link.Types { return link.NewTypes(Messages()...) }

// Messages returns an example of each of those.
func Messages() []any {
	return append(msg.Messages(),
		Surveyed{}, tunnel.Piece{},
		ReportBatch{}, Address{}, StartAgent{}, OpenNode{}, AgentLost{}, AgentSignalled{}, InStep{}, Counted{}, Absence{}, Leaving{}, Logged{},
		OpenRelay{}, RelayOpened{}, FenceNotice{}, PassParcel{}, Parcel{}, ParcelTaken{}, PeerUnreachable{},
	)
}

// An AgentID numbers the agents below one [Root], from 1. The root itself is 0.
type AgentID int

// A JobID numbers the jobs that use one [Root]. Each attempt of a job has its own.
type JobID int

// An Address names a node, and the agent that holds it. Messages that concern only an agent leave the rest zero.
//
// On a link it is a message too, which says whom the messages after it are for, or from.
type Address struct {
	Agent AgentID
	Job   JobID
	Node  int
}

// StartAgent has an agent started, and is that agent's first message.
type StartAgent struct {
	Parent  AgentID // who starts it
	Host    spec.Host
	Cluster spec.Cluster
	Log     spec.Log
	Dir     string // from which it starts further agents; empty for that of the login

	// Dedicated says that the agent is there for one node. It leaves when that is done, and is given up if the node is
	// stopped and the agent does not answer. Any other agent stays until its link closes.
	Dedicated bool
	// IsLocalStep says that the agent gets no node, and is to answer with [InStep].
	IsLocalStep bool
	// Census is for an agent that gets no node, and is to answer with [Counted].
	Census *spec.Census
	// Pool is for an agent that serves a pool. It is to answer with [Surveyed].
	Pool *PoolOrder
}

// suspendsWith reports whether an order that suspends ranks at that address means that the top of the tree stops too.
// A pool addresses the agent itself, since each of its jobs may be suspended alone.
func (s StartAgent) suspendsWith(to Address) bool { return s.Dedicated || to.Job == 0 }

// OpenNode has an agent make the node that it is addressed to. The node's orders follow.
type OpenNode struct {
	Options spec.Node
	Origin  Origin
	Log     spec.Log // in a pool, that of the job
}

// AgentLost says that an agent cannot be started, or heard from any more. It is also the orderly end of one.
type AgentLost struct {
	Cause       string
	Blame       job.Blame
	TimeToLive  time.Duration // see [job.Lost]
	IsSuspended bool          // likewise
}

// Error lets a [Conn] close with a loss that another process has judged already.
func (l AgentLost) Error() string { return l.Cause }

// AgentSignalled says that an agent has had a signal that ends a job, or that Slurm means for the ranks.
type AgentSignalled struct {
	Signal syscall.Signal
}

// InStep says that an agent runs as a task of a Slurm step.
type InStep struct {
	Variables spec.Env // by which a task knows that step
}

// Counted answers a [spec.Census].
type Counted struct {
	Parts int
}

// Absence tells an agent's parent that the agent is about to be suspended, or is back.
type Absence struct {
	Begins bool
}

// Leaving tells an agent's parent that the agent has done all its work, and closes its link.
type Leaving struct{}

// Logged is a line of an agent's log.
type Logged struct {
	Line []byte
}
