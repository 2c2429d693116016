package run

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/spec"
)

// An agent runs one node for a job on another host, and relays for the agents below it.
type agent struct {
	process *node.Process
	uplink  *trunk

	// Setup brings these.
	self  int
	setup msg.Setup
	node  *node.Node
	tree  *tree

	nodeDone bool
	err      error
}

// IsAgent reports whether this process was started as an agent, and so must call Agent.
func IsAgent() bool { return len(os.Args) > 1 && os.Args[1] == launch.AgentFlag }

// Agent is the life of an agent. It returns its exit status.
func Agent() int {
	if err := runAgent(); err != nil {
		fmt.Fprintln(os.Stderr, "muster agent:", console.Printable(err.Error())) // its launcher passes it on
		return msg.StatusInternal
	}
	return 0
}

func runAgent() error {
	uplink, err := openUplink(os.Args[2:])
	if err != nil {
		return err
	}
	a := &agent{uplink: &trunk{Link: uplink}}
	if a.process, err = newProcess(spec.Job{}); err != nil {
		return err
	}
	a.process.IsAgent = true
	uplink.Attach(a.process.Loop, agentTypes(), a)
	a.catchSignals()
	err = a.process.Loop.Run()
	if a.tree != nil {
		a.tree.close()
	}
	return cmp.Or(err, a.err) // the keeper kills whatever still runs when it sees this process go
}

// catchSignals has the job stopped, with time to save its work, when a host shuts down or a scheduler ends it.
func (a *agent) catchSignals() {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, unix.SIGTERM, unix.SIGHUP, unix.SIGINT)
	go func() { // it ends with the process
		s := (<-caught).(syscall.Signal)
		a.process.Loop.Post(func() {
			if a.node == nil {
				a.uplink.Abort()
				return
			}
			a.report(msg.Broken{Job: a.setup.Job, Cause: fmt.Sprintf("the agent on %s got %s", a.setup.Host.Name, unix.SignalName(s))})
			a.node.Obey(msg.Stop{Signal: unix.SIGTERM, Grace: spec.DefaultSignalGrace})
		})
	}()
}

// Received is part of [link.Handler].
func (a *agent) Received(received any) {
	to, message := a.uplink.receive(received)
	setup, isSetup := message.(msg.Setup)
	switch {
	case message == nil:
	case a.node == nil && isSetup:
		a.begin(to, setup)
	case a.node == nil:
		a.err = fmt.Errorf("its first message was a %T", message)
		a.uplink.Abort()
	case to != a.self:
		a.tree.send(to, message)
	default:
		a.obey(message)
	}
}

func (a *agent) begin(self int, setup msg.Setup) {
	a.self, a.setup = self, setup
	a.uplink.Beat(setup.Cluster.HostTimeout)
	a.tree = newTree(a.process.Loop, self, setup.Cluster, a.process.Parent.Helpers)
	a.tree.up, a.tree.emptied, a.tree.from = a.uplink.send, a.leaveIfDone, " from "+setup.Host.Name
	if setup.Cluster.Fanout > 0 {
		a.process.ReserveLoginThreads()
		_ = os.Chdir(setup.Dir) // for relative paths in the launcher's command; most need none, so the folder may be missing
	}
	log := newLogger(setup.Host.Name, setup.Log, func(line []byte) { a.uplink.send(self, msg.Logged{Line: line}) })
	setup.Node.Name = a.process.Hostname
	a.node = a.process.NewNode(setup.Job, setup.Node, log, a.report)
}

func (a *agent) obey(message any) {
	switch order := message.(type) {
	case msg.Launch:
		order.Apps = localize(order.Apps, a.setup, os.Environ())
		a.node.Obey(order)
	case msg.Forward:
		if order.Signal == unix.SIGSTOP || order.Signal == unix.SIGCONT { // mpiexec suspends itself too
			a.uplink.Excuse(order.Signal == unix.SIGSTOP)
		}
		a.node.Obey(order)
	case msg.Order:
		a.node.Obey(order)
	}
}

func (a *agent) report(report msg.Report) {
	a.uplink.send(a.self, report)
	if _, isDone := report.(msg.Done); isDone {
		a.nodeDone = true
		a.leaveIfDone()
	}
}

func (a *agent) leaveIfDone() {
	if a.nodeDone && len(a.tree.branches) == 0 {
		a.uplink.Close()
	}
}

// Closed is part of [link.Handler].
func (a *agent) Closed(error) {
	if a.nodeDone && len(a.tree.branches) > 0 { // most likely the job is over, and those below are about to leave
		a.tree.up, a.tree.emptied = func(int, any) {}, a.process.Loop.Stop
		a.tree.hangUp()
		return
	}
	if a.tree != nil {
		for b := range a.tree.branches {
			if b.trunk != nil {
				b.trunk.Abort()
			}
		}
	}
	a.process.Loop.Stop()
}
