package overlay

import (
	"fmt"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/launch/slurm"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/tunnel"
)

const (
	// suspensionDelay is how soon after SIGTSTP an agent expects SIGSTOP. Slurm sends it after two seconds.
	suspensionDelay = 5 * time.Second
	// firstMessagePatience is how long an agent that has been told to end waits to hear whom it can tell.
	firstMessagePatience = time.Second
	// earlyPeriod is that of an agent's beats before its first message, which brings the real one.
	earlyPeriod = 100 * time.Millisecond
)

// AgentConfig is what an [Agent] needs of its process.
type AgentConfig struct {
	Loop      loop.Loop
	Uplink    Conn // to whoever has started it; not attached
	Hostname  string
	Login     spec.Env // its own environment
	NewNode   NewNode
	Connector func(start StartAgent) Connector // makes the one for the agents below it
	Peers     func(start StartAgent) Peers     // makes its way to the agents beside it
	// ServePool takes a [StartAgent.Pool], and the way up. It returns the way down for a tunnel.
	ServePool func(start StartAgent, up func(message any)) (down func(tunnel.Piece))
	// Lease has all ranks of this host killed unless it is called again within that time, or never for 0. So they end
	// with their link even if the agent is stuck. No call shortens the time that is left.
	Lease func(time.Duration)
	// Ended is the last call. Whatever still runs on this host is to be killed.
	Ended func(err error)
}

// An Agent holds nodes for jobs on another host, and relays for the agents below it.
type Agent struct {
	config   AgentConfig
	uplink   *routedConn
	reporter *reporter // sends all that is its own, and not of an agent below it
	err      error
	early    []func() // what signals have asked for before its first message

	lateness  lateness
	earlyBeat loop.Timer

	// Its first message brings these.
	self      AgentID
	start     StartAgent
	router    *router // nil until then
	relay     *relay
	log       hclog.Logger
	heartbeat heartbeat
	toGuests  func(tunnel.Piece) // is nil outside a pool

	nodes       map[Address]heldNode // until they are done
	hadNode     bool
	isSignalled bool       // Its host is going down, or a scheduler is ending it.
	absence     loop.Timer // runs while it expects to be suspended
}

type heldNode struct {
	Node
	how OpenNode
}

// NewAgent returns an agent that waits for its [StartAgent].
func NewAgent(config AgentConfig) *Agent {
	a := &Agent{config: config, uplink: &routedConn{Conn: config.Uplink}, nodes: map[Address]heldNode{}}
	a.reporter = newReporter(config.Loop, a.uplink.send)
	a.lateness = newLateness(config.Loop.Now())
	a.beatEarly()
	a.uplink.Attach(a)
	return a
}

func (a *Agent) beatEarly() {
	a.lateness.atBeat(a.config.Loop.Now(), earlyPeriod)
	a.earlyBeat = a.config.Loop.After(earlyPeriod, a.beatEarly)
}

// Received is part of [link.Handler].
func (a *Agent) Received(received any) {
	to, message := a.uplink.receive(received)
	// Ctrl-Z stops mpiexec too. An agent whose own node is done learns of it only by the orders that it passes on.
	if isSuspended, isNews := suspensionIn(message); isNews && a.start.suspendsWith(to) {
		a.heartbeat.isExcused = isSuspended && !a.isSignalled
	}
	switch {
	case message == nil:
	case a.router == nil:
		a.begin(to.Agent, message)
	case a.isTooLateFor(message):
		a.uplink.Abort()
	case to.Agent != a.self:
		a.router.send(to, message)
	default:
		a.relay.fromParent(to, message)
	}
}

// isTooLateFor reports whether a message would start an agent for a job that has given this one up during a stall. That agent
// would have a fresh lease, and its ranks could run beside a later attempt.
func (a *Agent) isTooLateFor(message any) bool {
	if _, startsAgent := message.(StartAgent); !startsAgent || a.heartbeat.isExcused || a.absence.Cancel != nil {
		return false
	}
	return a.lateness.oldest(a.config.Loop.Now()) > leaseBeats*a.heartbeat.period()
}

func (a *Agent) begin(self AgentID, first any) {
	start, isStart := first.(StartAgent)
	if !isStart {
		a.err = fmt.Errorf("its first message was a %T", first)
		a.uplink.Abort()
		return
	}
	a.self, a.start = self, start
	a.router = newRouter(a.config.Loop, a.config.Connector(start), self, a.uplink.send, a.leaveIfIdle)
	a.router.from, a.router.ownName = " from "+start.Host.Name, "the agent on "+start.Host.Name
	a.log = nodehost.NewLogger(start.Host.Name, start.Log, func(line []byte) { a.tellParent(Logged{Line: line}) })
	a.relay = newRelay(a.config.Peers(start), a.log, a.tellParent, a.take)
	a.heartbeat = heartbeat{loop: a.config.Loop, conn: a.uplink, timeout: start.Cluster.HostTimeout, beaten: a.beaten, expired: a.uplink.Abort}
	a.earlyBeat.Stop()
	a.heartbeat.begin()
	if start.IsLocalStep {
		a.tellParent(InStep{Variables: slurm.StepEnv(a.config.Login)})
	}
	if question := start.Census; question != nil {
		parts, _ := place.CountParts(sys.This(), question.Part, question.Within) // The job's own launch says what is wrong.
		a.tellParent(Counted{Parts: parts})
	}
	if start.Pool != nil {
		a.toGuests = a.config.ServePool(start, a.tellParent)
	}
	for _, repeat := range a.early {
		a.config.Loop.Defer(repeat)
	}
}

func (a *Agent) tellParent(message any) { a.reporter.send(Address{Agent: a.self}, message) }

func (a *Agent) beaten(isParentAlive bool) {
	a.heartbeat.ping()
	period := a.heartbeat.period()
	term := (leaseBeats-1)*period - a.lateness.atBeat(a.config.Loop.Now(), period)
	switch {
	case !isParentAlive || a.absence.Cancel != nil:
	case term > 0:
		a.config.Lease(term)
	case (!a.hadNode || !a.router.isEmpty()) && a.start.Dedicated && !a.start.IsLocalStep:
		// It has stalled for so long that the job may have restarted without it. Ranks that have yet to start, here or below, must not.
		a.uplink.Abort()
	}
}

// take is for a message to this agent itself.
func (a *Agent) take(to Address, message any) {
	switch message := message.(type) {
	case OpenNode:
		message.Options.Name = a.config.Hostname
		made := a.config.NewNode(message.Options, a.logFor(to, message), func(report msg.Report) { a.report(to, report) })
		a.nodes[to] = heldNode{made, message}
		a.hadNode = true
	case tunnel.Piece:
		a.toGuests(message)
	case msg.Order:
		if n, isHeld := a.nodes[to]; isHeld {
			n.Obey(a.localized(message, n.how))
		}
	}
}

// logFor sends a log to the job that has asked for it.
func (a *Agent) logFor(node Address, how OpenNode) hclog.Logger {
	if how.Log.Level == "" {
		return a.log
	}
	return nodehost.NewLogger(a.start.Host.Name, how.Log, func(line []byte) { a.reporter.send(node, Logged{Line: line}) })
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
	a.reporter.report(from, report)
	if _, isDone := report.(msg.Done); isDone {
		delete(a.nodes, from)
		a.leaveIfIdle()
	}
}

func (a *Agent) leaveIfIdle() {
	hasServed := (a.start.Dedicated && a.hadNode) || (a.start.Pool != nil && a.isSignalled)
	if hasServed && len(a.nodes) == 0 && a.router.isEmpty() {
		a.tellParent(Leaving{})
		a.uplink.Close()
	}
}

// Signalled is for when the host shuts down, or a scheduler ends the agent. It leaves the stop to each job, since only that
// knows the ranks' grace and their checkpoint signal, and whether it has had the signal too.
func (a *Agent) Signalled(signal syscall.Signal) {
	if a.router == nil {
		a.early = append(a.early, func() { a.Signalled(signal) })
		a.config.Loop.After(firstMessagePatience, a.leaveIfUnused)
		return
	}
	a.isSignalled = true
	a.heartbeat.isExcused = false // A suspended mpiexec must not keep it for ever.
	a.tellParent(AgentSignalled{Signal: signal})
	if a.start.Pool != nil {
		a.leaveIfIdle()
	}
}

// PassOn is for any other signal that Slurm has sent to the agent, which stands for its ranks.
func (a *Agent) PassOn(signal syscall.Signal) {
	if a.router == nil {
		a.early = append(a.early, func() { a.PassOn(signal) })
		return
	}
	a.tellParent(AgentSignalled{Signal: signal})
}

func (a *Agent) leaveIfUnused() {
	if a.router == nil {
		a.uplink.Abort()
	}
}

// ExpectSuspension is for SIGTSTP, by which a scheduler announces that it will stop all processes of an allocation. mpiexec
// may be outside it.
func (a *Agent) ExpectSuspension() {
	if a.router == nil {
		a.early = append(a.early, a.ExpectSuspension)
		return
	}
	a.tellParent(Absence{Begins: true})
	a.config.Lease(0)
	a.absence.Stop()
	a.absence = a.config.Loop.After(suspensionDelay, func() { // If it is stopped meanwhile, this comes when it runs again.
		a.absence, a.lateness = loop.Timer{}, newLateness(a.config.Loop.Now()) // Its parent has excused it.
		a.tellParent(Absence{})
	})
}

// Closed is part of [link.Handler].
func (a *Agent) Closed(error) {
	a.heartbeat.timer.Stop()
	a.earlyBeat.Stop()
	if a.router != nil {
		a.router.abortAll()
	}
	a.config.Ended(a.err)
}
