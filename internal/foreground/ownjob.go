package foreground

import (
	"os"
	"syscall"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/names"
	"github.com/muster/muster/internal/node/forked"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/kvs"
)

// An ownJob is a command whose job runs in this process, with its nodes here or behind agents.
type ownJob struct {
	*command
	*overlay.Nodes
	job       *job.Job
	launchers *overlay.Launchers
	root      *overlay.Root
	names     *resident.NameClient // nil for a job that keeps its own names
	progress  progress
	watchers  watchers
}

// newOwnJob takes the function that makes each node of this process.
func newOwnJob(name string, process *nodehost.Process, what spec.Job, plan place.Plan, newNode overlay.NewNode) *ownJob {
	o := &ownJob{job: driver.NewJob(what, plan, kvs.NewStore(process.MaxBytes))}
	o.command = newCommand(name, process, what, func(node int) string { return o.job.Host(node).Name })
	o.launchers = overlay.NewLaunchers(process, what.Cluster, "")
	o.root = overlay.NewRoot(process.Loop, o.launchers, overlay.RootEvents{Logged: o.console.Log, Emptied: o.leaveIfDone})
	o.Nodes = overlay.NewNodes(overlay.NodesConfig{
		Root: o.root, Spec: what, HostOf: o.job.Host, Hostname: process.Hostname, Log: o.log, NewNode: newNode, Listener: o,
	})
	o.progress = progress{loop: process.Loop, nodes: o.Nodes, say: o.Say, isWanted: what.Watch.Stalls}
	o.drive(o.job, o)
	return o
}

// Reported is part of [overlay.Listener].
func (o *ownJob) Reported(node int, report msg.Report) {
	switch report := report.(type) {
	case msg.WantHelper:
		o.sendHelper(node)
		return
	case msg.Request:
		if o.names != nil && names.IsRequest(report) {
			o.names.Ask(report, func(answer msg.Answer) { o.Order(node, answer) })
			return
		}
	}
	o.reported(node, report)
}

func (o *ownJob) sendHelper(node int) {
	var program []byte
	o.process.Loop.Go(
		func() { program, _ = os.ReadFile(pmix.FindHelper(false)) }, // The node says what it means to have none.
		func() { o.Order(node, msg.Helper{Program: program}) })
}

// Lost is part of [overlay.Listener].
func (o *ownJob) Lost(lost job.Lost) {
	o.console.Abandon(lost.Node)
	o.driver.StepLater(lost)
}

func (o *ownJob) stepped(before, after job.Effects) {
	o.progress.watch()
	o.watchers.note(after.Log)
	if after.Restarting && o.names != nil {
		o.names.Forget()
	}
	if after.Done && !before.Done {
		for _, line := range o.watchers.summary.Lines() {
			o.Say(line)
		}
		o.HangUp()
	}
}

func (o *ownJob) isFlushed() bool  { return o.root.IsFlushed() }
func (o *ownJob) isUnlinked() bool { return o.root.IsEmpty() }

// finish waits for the job, and then clears up what has to wait for the loop's end.
func (o *ownJob) finish() (status int, err error) {
	status, err = o.wait()
	o.launchers.Close()
	if prefix := o.job.MarkerPrefix(); prefix != "" { // The nodes may not have known that they were the last.
		forked.RemoveMarkers(o.what.Node.CheckpointDir, prefix)
	}
	end := o.driver.Latest()
	o.watchers.close(end)
	if end.Interrupted && console.GetsCtrlC() {
		sys.Raise(syscall.SIGINT) // A shell breaks out of its loop or script only for a command that has died of it.
	}
	return status, err
}
