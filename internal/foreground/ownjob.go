package foreground

import (
	"os"
	"slices"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/spec"
)

// A Machine is a [job.Job].
type Machine interface {
	driver.Machine
	Host(node int) spec.Host
}

// OwnJobConfig is what an [OwnJob] needs.
type OwnJobConfig struct {
	Surroundings
	Name         string // starts the command's own lines
	Spec         spec.Job
	Job          Machine
	Connector    overlay.Connector
	NewNode      overlay.NewNode     // makes each node of this process
	CallerLimits func() *spec.Limits // See [overlay.NodesConfig].
}

// An OwnJob is a command whose job runs in this process, with its nodes here or behind agents.
type OwnJob struct {
	*command
	*overlay.Nodes
	root     *overlay.Root
	extras   []extra
	hostOf   func(node int) spec.Host
	progress progress
	watchers watchers
}

// NewOwnJob returns a command whose first step is to be [job.Begin].
func NewOwnJob(config OwnJobConfig) *OwnJob {
	what, o := config.Spec, &OwnJob{hostOf: config.Job.Host}
	o.command = newCommand(config.Name, config.Surroundings, what, func(node int) string { return config.Job.Host(node).Name })
	o.root = overlay.NewRoot(o.Loop, config.Connector, overlay.RootEvents{Logged: o.console.Log, Emptied: o.leaveIfDone})
	o.Nodes = overlay.NewNodes(overlay.NodesConfig{
		Root: o.root, Spec: what, HostOf: config.Job.Host, Hostname: o.Hostname, Log: o.log, NewNode: config.NewNode, Listener: o,
		CallerLimits: config.CallerLimits,
	})
	o.progress = progress{loop: o.Loop, nodes: o.Nodes, say: o.Say, isWanted: what.Watch.Stalls == spec.AtTerminal}
	o.drive(config.Job, o)
	return o
}

// CheckFiles is [console.Console.CheckFiles].
func (o *OwnJob) CheckFiles(firstNodes []int) error { return o.console.CheckFiles(firstNodes) }

// Step is [driver.Driver.Step].
func (o *OwnJob) Step(event job.Event) { o.driver.Step(event) }

// Order is part of [driver.Nodes].
func (o *OwnJob) Order(node int, order msg.Order) {
	for _, e := range o.extras {
		order = e.adapt(node, order)
	}
	o.Nodes.Order(node, order)
}

// Reported is part of [overlay.Listener].
func (o *OwnJob) Reported(node int, report msg.Report) {
	if _, wantsHelper := report.(msg.WantHelper); wantsHelper {
		o.sendHelper(node)
		return
	}
	for _, e := range o.extras {
		if isTaken := e.intercept(node, report); isTaken {
			return
		}
	}
	o.reported(node, report)
}

func (o *OwnJob) sendHelper(node int) {
	var program []byte
	o.Loop.Go(
		func() { program, _ = os.ReadFile(pmix.FindHelper(false)) }, // The node says what it means to have none.
		func() { o.Order(node, msg.Helper{Program: program}) })
}

// Signalled is part of [overlay.Listener].
func (o *OwnJob) Signalled(signalled job.HostSignalled) { o.driver.StepLater(signalled) }

// Lost is part of [overlay.Listener].
func (o *OwnJob) Lost(lost job.Lost) {
	o.console.Abandon(lost.Node)
	o.driver.StepLater(lost)
}

func (o *OwnJob) stepped(before, after job.Effects) {
	o.progress.watch()
	o.watchers.note(after.Log)
	if after.Done && !before.Done {
		for _, line := range o.watchers.summary.Lines() {
			o.Say(line)
		}
		o.HangUp()
	}
	for _, e := range o.extras {
		e.stepped(before, after)
	}
}

func (o *OwnJob) isFlushed() bool { return o.root.IsFlushed() }

func (o *OwnJob) isUnlinked() bool {
	return o.root.IsEmpty() && !slices.ContainsFunc(o.extras, func(e extra) bool { return !e.isClosed() })
}
