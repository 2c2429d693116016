// Package overlay is how a job reaches its nodes: directly in its own process, and through a tree of agents on other hosts.
//
// An [Agent] is Muster's own binary on another host. It holds nodes, of any number of jobs, and may start further agents.
// The [Root] is the top of the tree, and routes by job and node. [Nodes] is one job's use of a root. [Launchers] starts real
// agents, by package launch.
//
// The overlay delivers orders and reports unchanged and in order, and decides nothing about a job. On the way, reports may travel
// in a [ReportBatch], and a fence's data as a [Parcel] from agent to agent. Everything here belongs to the loop.
package overlay

import (
	"syscall"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
)

// A NodeListener hears from one node.
type NodeListener interface {
	Reported(report msg.Report)
	// Signalled brings an [AgentSignalled] of the node's agent.
	Signalled(signal syscall.Signal)
	// Lost is the last call. It comes even after the node is done, since its agent may be a relay for other nodes.
	Lost(lost AgentLost)
}

// RootEvents are what a root has to say that concerns no node.
type RootEvents struct {
	Logged  func(line []byte)
	Emptied func() // the last link has closed
}

// A Root is mpiexec's end of a tree of agents.
type Root struct {
	router     *router
	dispatcher *dispatcher
	events     RootEvents
	nodes      map[AgentID][]openNode
	localSteps map[AgentID]*localStep
	lastAgent  AgentID
	lastJob    JobID
}

type openNode struct {
	address  Address
	listener NodeListener
}

// NewRoot returns a root that has no agents yet.
func NewRoot(l loop.Loop, connector Connector, events RootEvents) *Root {
	r := &Root{events: events, nodes: map[AgentID][]openNode{}, localSteps: map[AgentID]*localStep{}}
	r.router = newRouter(l, connector, 0, r.received, events.Emptied)
	r.dispatcher = newDispatcher(l, r.router.send)
	return r
}

// NewJob returns an ID that no other job of this root has.
func (r *Root) NewJob() JobID {
	r.lastJob++
	return r.lastJob
}

// StartAgent does not wait: what is sent to the agent meanwhile is kept for it.
func (r *Root) StartAgent(start StartAgent) AgentID {
	r.lastAgent++
	r.router.send(Address{Agent: r.lastAgent}, start)
	if launcherFor(start.Host, start.Cluster) == bySlurm && !start.IsLocalStep && !start.Cluster.IsInPool {
		r.dispatcher.add(r.lastAgent, start.Cluster)
	}
	return r.lastAgent
}

// Open makes a node, at an agent that has not been lost.
func (r *Root) Open(at Address, how OpenNode, listener NodeListener) {
	r.nodes[at.Agent] = append(r.nodes[at.Agent], openNode{at, listener})
	r.router.send(at, how)
}

func (r *Root) watchLocalStep(s *localStep) { r.localSteps[s.agent] = s }

// Send passes an order to a node.
func (r *Root) Send(to Address, order msg.Order) { r.dispatcher.order(to, order) }

// HangUp closes the link to an agent that the root has started itself. That ends the agent, its nodes and all beyond it.
func (r *Root) HangUp(agent AgentID) { r.router.hangUp(agent) }

// IsFlushed reports whether all that has been sent has left this process.
func (r *Root) IsFlushed() bool { return r.router.isFlushed() }

// IsEmpty reports whether no agent is linked or starting.
func (r *Root) IsEmpty() bool { return r.router.isEmpty() }

func (r *Root) received(from Address, message any) {
	r.dispatcher.received(from.Agent, message)
	if step := r.localSteps[from.Agent]; step != nil {
		r.heardFromLocalStep(step, message)
	}
	switch message := message.(type) {
	case Logged:
		r.events.Logged(message.Line)
	case AgentLost:
		lost := r.nodes[from.Agent]
		delete(r.nodes, from.Agent)
		for _, n := range lost {
			n.listener.Lost(message)
		}
	case AgentSignalled:
		for _, n := range r.nodes[from.Agent] {
			n.listener.Signalled(message.Signal)
		}
	case ReportBatch:
		for report := range message.All() {
			r.reported(from, report)
		}
	case msg.Report:
		r.reported(from, message)
	}
}

func (r *Root) heardFromLocalStep(step *localStep, message any) {
	switch message := message.(type) {
	case InStep:
		step.started(message.Variables)
	case AgentSignalled:
		step.signalled(message.Signal)
	case AgentLost:
		delete(r.localSteps, step.agent)
		step.lost(message)
	}
}

func (r *Root) reported(from Address, report msg.Report) {
	for _, n := range r.nodes[from.Agent] {
		if n.address == from {
			n.listener.Reported(report)
		}
	}
}
