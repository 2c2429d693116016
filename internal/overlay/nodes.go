package overlay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/spec"
)

// A Node is one that runs in this process.
type Node interface {
	Obey(order msg.Order)
}

// NewNode makes a node in this process. The function that takes its reports does not call back into it.
type NewNode func(options spec.Node, log hclog.Logger, report func(msg.Report)) Node

// NodesOf returns the NewNode of a real process.
func NodesOf(process *nodehost.Process) NewNode {
	return func(options spec.Node, log hclog.Logger, report func(msg.Report)) Node {
		return process.NewNode(options, log, report)
	}
}

// A Listener hears from a job's nodes. It must not call back into them.
type Listener interface {
	Reported(node int, report msg.Report)
	Signalled(signalled job.HostSignalled)
	Lost(lost job.Lost)
	Say(line string) // to the user
}

// NodesConfig is what [Nodes] need.
type NodesConfig struct {
	Root     *Root
	Spec     spec.Job
	HostOf   func(node int) spec.Host
	Hostname string // of this process
	Log      hclog.Logger
	NewNode  NewNode
	Listener Listener
	// CallerLimits is called only for a host that is reached by a login. It may be nil.
	CallerLimits func() *spec.Limits
}

// Nodes are those of one job, as its driver needs them. A node of this host runs in this process, and any other behind a
// dedicated agent. Each is made by [msg.Open], or by its first launch.
type Nodes struct {
	config NodesConfig
	origin Origin
	*attemptNodes
}

// attemptNodes are the nodes of one attempt. Those of an earlier one are not heard any more.
type attemptNodes struct {
	job      JobID
	local    map[int]Node
	remote   map[int]*remoteNode // that have not been lost
	starting int                 // of those, how many have not been heard from
	fanout   *fanout
	// justLost are those that the job has yet to hear of. A new agent for one would run ranks that the job takes for lost.
	justLost map[int]bool

	localStep   *localStep // is nil unless the local nodes need one
	hasLostHost bool
}

// NewNodes returns a set that has no node yet.
func NewNodes(config NodesConfig) *Nodes {
	ns := &Nodes{config: config}
	ns.beginAttempt()
	return ns
}

func (ns *Nodes) beginAttempt() {
	ns.attemptNodes = &attemptNodes{
		job: ns.config.Root.NewJob(), local: map[int]Node{}, remote: map[int]*remoteNode{}, justLost: map[int]bool{},
		fanout: newFanout(ns.config.Spec.Cluster.Fanout),
	}
}

// SetOrigin must come before the first launch on another host.
func (ns *Nodes) SetOrigin(origin Origin) { ns.origin = origin }

// SetTerminal is for the nodes that are made from now on.
func (ns *Nodes) SetTerminal(terminal spec.Terminal) { ns.config.Spec.Node.Terminal = terminal }

// Order is part of [driver.Nodes]. An order for a node that is lost, or has not been made, is dropped.
func (ns *Nodes) Order(index int, order msg.Order) {
	switch order.(type) {
	case msg.Open, msg.Launch:
		ns.OpenIfLocal(index)
		ns.openIfRemote(index)
		if ns.local[index] != nil && ns.localStep == nil && ns.config.Spec.Cluster.LocalStep == spec.LocalStepAlways {
			ns.localStep = ns.startLocalStep(ns.config.HostOf(index))
		}
	}
	switch local, remote := ns.local[index], ns.remote[index]; {
	case local != nil && ns.localStep != nil:
		ns.localStep.order(local, order)
	case local != nil:
		local.Obey(order)
	case remote != nil:
		ns.config.Root.Send(remote.address, order)
	}
}

func (a *attemptNodes) localIndexes() []int { return slices.Sorted(maps.Keys(a.local)) }

// Forget is part of [driver.Nodes].
func (ns *Nodes) Forget() {
	ended := ns.attemptNodes
	ns.beginAttempt()
	ended.hangUp(ns.config.Root)
}

// HangUp closes the links to all agents, for when the job is done.
func (ns *Nodes) HangUp() { ns.hangUp(ns.config.Root) }

func (a *attemptNodes) hangUp(root *Root) {
	var agents []AgentID
	for _, n := range a.remote {
		agents = append(agents, n.address.Agent)
	}
	if a.localStep != nil {
		agents = append(agents, a.localStep.agent)
	}
	slices.Sort(agents)
	for _, agent := range agents {
		root.HangUp(agent)
	}
}

// OpenIfLocal makes a node of this host ahead of its first launch. It does nothing for any other, or for one that is there.
func (ns *Nodes) OpenIfLocal(index int) {
	host := ns.config.HostOf(index)
	if !host.Local || ns.local[index] != nil {
		return
	}
	options := ns.optionsFor(host)
	options.Index, options.SharesHost = index, len(ns.local) > 0
	if host.Name != ns.config.Hostname && host.Name != "localhost" { // It poses as that host.
		options.Name = host.Name
	}
	attempt := ns.attemptNodes
	ns.local[index] = ns.config.NewNode(options, ns.config.Log.Named(fmt.Sprint("node", index)), func(report msg.Report) {
		if attempt == ns.attemptNodes {
			ns.config.Listener.Reported(index, report)
		}
	})
}

func (ns *Nodes) openIfRemote(index int) {
	host, what := ns.config.HostOf(index), ns.config.Spec
	if host.Local || ns.remote[index] != nil || ns.justLost[index] {
		return
	}
	if ns.config.CallerLimits != nil && isPlainLogin(host, what.Cluster) {
		host.Limits = ns.config.CallerLimits()
	}
	start := StartAgent{Host: host, Cluster: what.Cluster, Log: what.Log, Dir: ns.origin.Dir, Dedicated: true}
	if what.Cluster.Fanout > 0 && launcherFor(host, what.Cluster) == byShell {
		if parent := ns.fanout.add(index); parent != top {
			start.Parent = ns.remote[parent].address.Agent
		}
	}
	n := &remoteNode{nodes: ns, attempt: ns.attemptNodes}
	n.address = Address{Agent: ns.config.Root.StartAgent(start), Job: ns.job, Node: index}
	ns.remote[index] = n
	ns.starting++

	options := ns.optionsFor(host)
	options.Singleton, options.HelperAtTop = nil, ns.origin.CanSendHelper
	ns.config.Root.Open(n.address, OpenNode{Options: options, Origin: ns.origin}, n)
}

func (ns *Nodes) optionsFor(host spec.Host) spec.Node {
	options := ns.config.Spec.Node
	options.Placement = *cmp.Or(host.Placement, &options.Placement)
	return options
}

// IsStarting reports whether some other host has yet to be heard from.
func (ns *Nodes) IsStarting() bool { return ns.starting > 0 }

// Starting returns those hosts, and how many other hosts the job has.
func (ns *Nodes) Starting() (hosts []spec.Host, all int) {
	for _, index := range slices.Sorted(maps.Keys(ns.remote)) {
		if !ns.remote[index].isHeard {
			hosts = append(hosts, ns.config.HostOf(index))
		}
	}
	return hosts, len(ns.remote)
}

// A remoteNode is one behind an agent.
type remoteNode struct {
	nodes   *Nodes
	attempt *attemptNodes
	address Address
	isHeard bool
}

func (n *remoteNode) noteHeard() {
	if !n.isHeard {
		n.isHeard = true
		n.attempt.starting--
	}
}

// Reported is part of [NodeListener].
func (n *remoteNode) Reported(report msg.Report) {
	n.noteHeard()
	if n.attempt == n.nodes.attemptNodes {
		n.nodes.config.Listener.Reported(n.address.Node, report)
	}
}

// Signalled is part of [NodeListener].
func (n *remoteNode) Signalled(signal syscall.Signal) {
	if n.attempt == n.nodes.attemptNodes {
		config, index := n.nodes.config, n.address.Node
		isInStep := launcherFor(config.HostOf(index), config.Spec.Cluster) == bySlurm
		config.Listener.Signalled(job.HostSignalled{Node: index, Signal: signal, IsInStep: isInStep})
	}
}

// Lost is part of [NodeListener]. A later spawn may try the host again, with a new agent.
func (n *remoteNode) Lost(lost AgentLost) {
	n.noteHeard()
	delete(n.attempt.remote, n.address.Node)
	n.attempt.justLost[n.address.Node] = true
	n.nodes.config.Root.router.loop.Defer(func() { delete(n.attempt.justLost, n.address.Node) }) // The job's step is deferred next.
	n.attempt.hasLostHost = n.attempt.hasLostHost || lost.Blame != job.NoLoss
	n.attempt.fanout.remove(n.address.Node)
	if n.attempt == n.nodes.attemptNodes {
		n.nodes.config.Listener.Lost(job.Lost{
			Node: n.address.Node, Cause: lost.Cause, Blame: lost.Blame, TimeToLive: lost.TimeToLive, IsSuspended: lost.IsSuspended,
		})
	}
}
