package foreground

import (
	"os"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/names"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/pool"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/ioloop"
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
	names    *resident.NameClient // nil for a job that keeps its own names
	pool     *pool.Session        // nil outside a pool
	panes    *paneRelay           // nil without -panes
	storage  *storage             // nil unless ranks may start again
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
	if o.pool != nil {
		order = o.pool.Apply(order, o.hostOf(node))
	}
	if o.panes != nil {
		order = o.panes.apply(node, order)
	}
	o.Nodes.Order(node, order)
}

// Reported is part of [overlay.Listener].
func (o *OwnJob) Reported(node int, report msg.Report) {
	switch report := report.(type) {
	case msg.WantHelper:
		o.sendHelper(node)
		return
	case msg.Spawn:
		if o.pool != nil {
			o.Loop.Defer(func() {
				o.pool.Borrow(report, func(placed msg.Spawn) { o.Step(job.Reported{Node: node, Report: placed}) })
			})
			return
		}
	case msg.Request:
		if o.names != nil && names.IsRequest(report) {
			o.names.Ask(report, func(answer msg.Answer) { o.Order(node, answer) })
			return
		}
	}
	if o.panes != nil {
		o.panes.note(report)
	}
	o.reported(node, report)
}

func (o *OwnJob) useNameServer(client *resident.NameClient, loop *ioloop.Loop) {
	o.names = client
	client.Attach(loop, resident.NameEvents{
		Say:    o.Say,
		Mailed: func(letter msg.Letter) { o.driver.StepLater(job.Mailed{Letter: letter}) },
		Closed: func() { o.driver.StepLater(job.NameServerLost{}) },
	})
}

// tellNameServer follows each step.
func (o *OwnJob) tellNameServer(before, after job.Effects) {
	for _, letter := range after.Letters {
		o.names.Post(letter)
	}
	if after.Restarting {
		o.names.Forget()
	}
	if after.Done && !before.Done {
		o.names.HangUp()
	}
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
	if o.panes != nil {
		o.panes.stepped(before, after)
	}
	if o.names != nil {
		o.tellNameServer(before, after)
	}
	if o.storage != nil {
		o.storage.stepped(before, after)
	}
	if after.Done && !before.Done {
		for _, line := range o.watchers.summary.Lines() {
			o.Say(line)
		}
		o.HangUp()
	}
	if o.pool != nil && after.Restarting {
		o.pool.Restart()
	}
	if o.pool != nil && after.Done && !before.Done {
		o.pool.End(after.Status)
	}
}

func (o *OwnJob) isFlushed() bool { return o.root.IsFlushed() }
func (o *OwnJob) isUnlinked() bool {
	return o.root.IsEmpty() && (o.names == nil || !o.names.IsHangingUp()) && (o.pool == nil || o.pool.IsClosed()) &&
		(o.storage == nil || !o.storage.isClosing)
}
