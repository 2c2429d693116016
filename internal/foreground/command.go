// Package foreground is the commands that a user waits for: mpiexec, pmiserv -n and pmiserv join. It puts a job on a
// driver, gives it the console and the command's signals, and sees it to its end.
//
// Each command returns an exit status. An error in its place means that Muster itself has failed.
package foreground

import (
	"bytes"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/spec"
)

// How long a reader may take nothing before its output is dropped: after a signal or a timeout, and after a second signal.
const (
	shortPatience = 3 * time.Second
	lastPatience  = 100 * time.Millisecond
)

// Surroundings are what a command has of its process. The simulation makes them up.
type Surroundings struct {
	Loop     loop.Loop
	Exit     func() // stops the loop
	Hostname string
	Files    console.Files
	Input    console.Input
	Panes    map[int]console.Sink // by rank
}

// surroundingsOf may block.
func surroundingsOf(process *nodehost.Process, what spec.Job) Surroundings {
	return Surroundings{
		Loop: process.Loop, Exit: process.IO.Stop, Hostname: process.Hostname,
		Files: console.SystemFiles(process.Loop), Input: console.SystemInput(process.IO, what.Node),
	}
}

// A backend is what differs between the commands: where their nodes are, and what else they do after each step.
type backend interface {
	driver.Nodes
	// SetTerminal is for the nodes that are made from now on.
	SetTerminal(terminal spec.Terminal)
	stepped(before, after job.Effects)
	// isFlushed reports whether the orders so far have left this process.
	isFlushed() bool
	// isUnlinked reports whether all links to other processes have closed. They are hung up when the job is done.
	isUnlinked() bool
}

// A command is the user's side of a job: its streams and its signals.
// Messages between its parts go through the loop, so that none is called from within itself.
type command struct {
	Surroundings
	what    spec.Job
	console *console.Console
	stdin   *console.Stdin
	log     hclog.Logger
	signals signalPairs

	untoldFaults int // are failed writes of which the job has yet to hear

	// drive sets these.
	backend backend
	driver  *driver.Driver
}

// newCommand takes the name that starts the command's own lines.
func newCommand(name string, around Surroundings, what spec.Job, hostOf func(node int) string) *command {
	c := &command{Surroundings: around, what: what, signals: signalPairs{}}
	c.console = console.New(console.Config{
		Loop: c.Loop, Files: c.Files, Listener: c, Command: name, Options: what.Output, HostOf: hostOf,
		Ranks: spec.Size(what.Apps), Restarts: what.Recovery.MaxRestarts > 0, Panes: c.Panes,
	})
	c.stdin = console.NewStdin(c.Loop, c.Input, c.passOn, c.Say)
	c.log = nodehost.NewLogger(name, what.Log, c.console.Log)
	return c
}

// drive gives the command its job, which has not begun.
func (c *command) drive(machine driver.Machine, b backend) {
	c.backend = b
	c.driver = driver.New(c.Loop, machine, b, c)
}

// wait runs the loop until the job is done, its links are closed, and its output is written.
func (c *command) wait(process *nodehost.Process) (status int, err error) {
	err = process.IO.Run()
	c.stdin.Suspend()
	return c.driver.Latest().Status, err
}

// passOn takes a piece of stdin to the job.
func (c *command) passOn(piece console.Piece) {
	if piece.IsOffer {
		c.driver.Step(job.Typed{})
		return
	}
	if c.what.Node.Terminal.Stdin && !c.what.Node.Interactive && bytes.HasSuffix(piece.Data, []byte("\n")) {
		c.console.LineTyped()
	}
	c.driver.Step(job.Read{Data: piece.Data, Limit: piece.Limit})
}

// reported takes a node's report to the console, to the job, or to both.
func (c *command) reported(node int, report msg.Report) {
	switch report := report.(type) {
	case msg.Output:
		c.console.Write(node, report)
		return
	case msg.Started:
		c.console.Begin(node, report.Proc)
	}
	c.driver.StepLater(job.Reported{Node: node, Report: report})
}

// Say is part of [driver.Observer].
func (c *command) Say(line string) { c.console.Say(line) }

// Stepped is part of [driver.Observer].
func (c *command) Stepped(before, after job.Effects) {
	if before.WantsKeys && !after.WantsKeys {
		c.stdin.ReleaseKeys()
	}
	c.stdin.NoteRead(after.Stdin.Read)
	if after.ReadStdin {
		c.stdin.Ask()
	}
	if after.Restarting {
		c.stdin.Restart(after.Stdin.IsUnsure)
		c.console.Restart()
	}
	if after.Done && !before.Done {
		c.console.EndFiles()
	}
	switch after.Urgency {
	case job.Impatient:
		c.console.LimitPatience(shortPatience)
	case job.Immediate:
		c.console.LimitPatience(lastPatience)
	}
	c.backend.stepped(before, after)
	c.leaveIfDone()
}

func (c *command) leaveIfDone() {
	if !c.driver.Latest().Done || !c.backend.isUnlinked() {
		return
	}
	c.Loop.Defer(func() { // This comes after any fault that is on its way, and may have more to say.
		if c.untoldFaults > 0 { // The write has failed since. The job's next step brings us here again.
			return
		}
		if c.console.IsIdle() {
			c.stdin.GiveBack(c.driver.Latest().Stdin.IsUnsure)
			c.console.SayOmissions()
		}
		if c.console.IsIdle() {
			c.Exit()
		}
	})
}

// Idle is part of [console.Listener].
func (c *command) Idle() { c.leaveIfDone() }

// Pace is part of [console.Listener].
func (c *command) Pace(node int, order msg.Order) {
	c.Loop.Defer(func() { c.backend.Order(node, order) })
}

// WriteFailed is part of [console.Listener].
func (c *command) WriteFailed(name string, err error) {
	fault := job.Fault{Status: msg.StatusInternal, Cause: fmt.Sprintf("cannot write to %s: %v", name, err), File: name}
	if errors.Is(err, syscall.EPIPE) { // A shell reports `yes | head` so.
		fault = job.Fault{Status: msg.StatusSignalBase + int(syscall.SIGPIPE)}
	}
	c.untoldFaults++
	c.Loop.Defer(func() {
		c.untoldFaults--
		c.driver.Step(fault)
	})
}
