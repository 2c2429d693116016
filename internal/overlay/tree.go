package overlay

import (
	"syscall"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
)

// A Tree is the agents of a pool. Unlike a [Root] it passes messages on unopened, since the jobs are in other processes.
// Agents are known by their places in the list that it was started with.
type Tree struct {
	router *router
	size   int
}

// StartTree starts the agents. Each is heard of last by an [AgentLost], and emptied is called when all links have closed.
func StartTree(l loop.Loop, connector Connector, starts []StartAgent, heard func(agent int, job JobID, message any), emptied func()) *Tree {
	t := &Tree{size: len(starts)}
	t.router = newRouter(l, connector, 0, func(from Address, message any) { heard(int(from.Agent)-1, from.Job, message) }, emptied)
	var parents *fanout
	for index, start := range starts {
		if start.Cluster.Fanout > 0 && launcherFor(start.Host, start.Cluster) == byShell {
			if parents == nil {
				parents = newFanout(start.Cluster.Fanout)
			}
			start.Parent = AgentID(parents.add(index) + 1) // The top is -1.
		}
		t.Send(index, 0, start)
	}
	return t
}

// Send passes a message to a job's node, or for job 0 to the agent itself. A job has one node at an agent.
func (t *Tree) Send(agent int, job JobID, message any) {
	t.router.send(Address{Agent: AgentID(agent + 1), Job: job}, message)
}

// Suspend tells the agents that this process is about to stop, so that they excuse its silence, or that it is back.
func (t *Tree) Suspend(isSuspended bool) {
	order := msg.Forward{Signal: syscall.SIGCONT}
	if isSuspended {
		order.Signal = syscall.SIGSTOP
	}
	for agent := range t.size {
		t.Send(agent, 0, order)
	}
}

// HangUp ends all agents, and with them their nodes.
func (t *Tree) HangUp() {
	for agent := range t.size {
		t.router.hangUp(AgentID(agent + 1))
	}
}

// IsFlushed reports whether all that has been sent has left this process.
func (t *Tree) IsFlushed() bool { return t.router.isFlushed() }

// IsEmpty reports whether no agent is linked or starting.
func (t *Tree) IsEmpty() bool { return t.router.isEmpty() }
