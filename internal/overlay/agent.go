package overlay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/spec"
)

// AgentConfig is what an [Agent] needs of its process.
type AgentConfig struct {
	Loop      loop.Loop
	Uplink    Conn // to whoever has started it; not attached
	Hostname  string
	Login     spec.Env // its own environment
	NewNode   NewNode
	Connector func(start StartAgent) Connector // makes the one for the agents below it
	// Ended is the last call. Whatever still runs on this host is to be killed.
	Ended func(err error)
}

// An Agent holds nodes for jobs on another host, and relays for the agents below it.
type Agent struct {
	config AgentConfig
	uplink *routedConn
	err    error

	// Its first message brings these.
	self   AgentID
	start  StartAgent
	router *router // nil until then
	log    hclog.Logger

	nodes   map[Address]heldNode // until they are done
	hadNode bool
}

type heldNode struct {
	Node
	how OpenNode
}

// NewAgent returns an agent that waits for its [StartAgent].
func NewAgent(config AgentConfig) *Agent {
	a := &Agent{config: config, uplink: &routedConn{Conn: config.Uplink}, nodes: map[Address]heldNode{}}
	a.uplink.Attach(a)
	return a
}

// Received is part of [link.Handler].
func (a *Agent) Received(received any) {
	to, message := a.uplink.receive(received)
	switch {
	case message == nil:
	case a.router == nil:
		a.begin(to.Agent, message)
	case to.Agent != a.self:
		a.router.send(to, message)
	default:
		a.take(to, message)
	}
}

func (a *Agent) begin(self AgentID, first any) {
	start, isStart := first.(StartAgent)
	if !isStart {
		a.err = fmt.Errorf("its first message was a %T", first)
		a.uplink.Abort()
		return
	}
	a.self, a.start = self, start
	a.uplink.Beat(start.Cluster.HostTimeout)
	a.router = newRouter(a.config.Loop, a.config.Connector(start), self, a.uplink.send, a.leaveIfIdle)
	a.router.from = " from " + start.Host.Name
	a.log = nodehost.NewLogger(start.Host.Name, start.Log, func(line []byte) { a.uplink.send(Address{Agent: self}, Logged{Line: line}) })
}

// take is for a message to this agent itself.
func (a *Agent) take(to Address, message any) {
	switch message := message.(type) {
	case OpenNode:
		message.Options.Name = a.config.Hostname
		made := a.config.NewNode(message.Options, a.log, func(report msg.Report) { a.report(to, report) })
		a.nodes[to] = heldNode{made, message}
		a.hadNode = true
	case msg.Order:
		a.noteSuspension(message)
		if n, isHeld := a.nodes[to]; isHeld {
			n.Obey(a.localized(message, n.how))
		}
	}
}

// noteSuspension excuses mpiexec's silence while its job is suspended, since Ctrl-Z stops mpiexec too.
func (a *Agent) noteSuspension(order msg.Order) {
	forward, isForward := order.(msg.Forward)
	if isForward && a.start.Dedicated && (forward.Signal == syscall.SIGSTOP || forward.Signal == syscall.SIGCONT) {
		a.uplink.Excuse(forward.Signal == syscall.SIGSTOP)
	}
}

func (a *Agent) localized(order msg.Order, how OpenNode) msg.Order {
	launch, isLaunch := order.(msg.Launch)
	if !isLaunch {
		return order
	}
	if a.start.Host.Server != "" { // A spawn may be the first to use a resident server.
		launch.Apps = WithoutSecretFile(launch.Apps, a.start.Cluster.SecretFile)
	}
	launch.Apps = localize(launch.Apps, how, a.config.Login)
	return launch
}

func (a *Agent) report(from Address, report msg.Report) {
	a.uplink.send(from, report)
	if _, isDone := report.(msg.Done); isDone {
		delete(a.nodes, from)
		a.leaveIfIdle()
	}
}

func (a *Agent) areNodesDone() bool { return a.hadNode && len(a.nodes) == 0 }

func (a *Agent) leaveIfIdle() {
	if a.start.Dedicated && a.areNodesDone() && a.router.isEmpty() {
		a.uplink.Close()
	}
}

// Signalled has the agent's jobs stopped, with time to save their work. It is for when a host shuts down or a scheduler ends it.
func (a *Agent) Signalled(signal string) {
	if !a.hadNode {
		a.uplink.Abort()
		return
	}
	byJob := func(x, y Address) int { return cmp.Or(cmp.Compare(x.Job, y.Job), x.Node-y.Node) }
	for _, address := range slices.SortedFunc(maps.Keys(a.nodes), byJob) {
		a.uplink.send(address, msg.Broken{Cause: fmt.Sprintf("the agent on %s got %s", a.start.Host.Name, signal)})
		a.nodes[address].Obey(msg.Stop{Signal: syscall.SIGTERM, Grace: spec.DefaultSignalGrace})
	}
}

// Closed is part of [link.Handler].
func (a *Agent) Closed(error) {
	end := func() { a.config.Ended(a.err) }
	if a.router == nil {
		end()
		return
	}
	if a.areNodesDone() && !a.router.isEmpty() { // Most likely the job is over, and those below are about to leave.
		a.router.emptied = end
		a.router.hangUpAll()
		return
	}
	a.router.abortAll()
	end()
}
