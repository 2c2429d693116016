// Package run wires a job or a node to the console, the clock, signals and links, and sees it to its end.
//
// Its commands return an exit status. An error in its place means that Muster itself has failed.
package run

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/kvs"
)

// A run is a job in the foreground, and its nodes.
type run struct {
	*foreground
	driver *driver.Driver
	nodes  map[int]*node.Node // those in this process
	hosts
	names *nameServer
	watchers
}

// Job is mpiexec.
func Job(what spec.Job) (status int, err error) {
	names, err := dialNameServer(what)
	if err != nil {
		return 0, err
	}
	what.Node.Terminal, what.Namespace = console.Terminal(what), trust.NewNamespace()
	what.PID, what.Watch.Stalls = os.Getpid(), term.IsTerminal(unix.Stderr)
	process, err := newProcess(what)
	if err != nil {
		return 0, err
	}
	defer process.Loop.Close()
	plan := place.New(what, process.Hostname)
	if slices.ContainsFunc(plan.Hosts, func(host spec.Host) bool { return host.Server != "" }) {
		what.Apps = withoutSecretFile(what.Apps, os.Getenv("MUSTER_SECRET_FILE"))
	}
	firstNodes := plan.Deal(0, what.Apps)
	for rank, index := range firstNodes {
		what.Node.RemoteStdin = what.Node.RemoteStdin || (what.Node.Stdin.Has(rank) && !plan.Hosts[index].Local)
	}
	r := newRun("mpiexec", process, what, plan, spec.MaxStoredBytes)
	if err := r.console.CheckFiles(firstNodes); err != nil {
		return 0, err
	}
	if err := r.openEvents(); err != nil {
		return 0, err
	}
	if first := firstNodes[0]; plan.Hosts[first].Local {
		r.localNode(first).Warm()
	}
	r.names = names
	names.attach(r.loop, r.console.Say, r.obey)
	defer r.catchSignals()()
	r.driver.Step(job.Begin{})
	r.serveStatus()
	return r.wait()
}

func newRun(command string, process *node.Process, what spec.Job, plan place.Plan, maxBytes int) *run {
	r := &run{nodes: map[int]*node.Node{}}
	r.foreground = newForeground(command, process, what, func(node int) string { return r.driver.Job.Host(node).Name })
	r.obey = r.order
	r.driver = &driver.Driver{
		Loop: r.loop, Job: job.New(ownJob(), driver.SpaceName(), what, plan, kvs.NewStore(maxBytes)),
		Order: r.obey, Say: r.console.Say, Stepped: r.stepped,
	}
	r.handle = r.driver.Step
	return r
}

func (r *run) reported(node int, report msg.Report) {
	if !r.show(node, report) && !r.names.takes(node, report) {
		r.driver.Later(job.Reported{Node: node, Report: report})
	}
}

func (r *run) wait() (status int, err error) {
	if err = r.loop.Run(); r.tree != nil {
		r.tree.close()
	}
	if prefix := r.driver.Job.MarkerPrefix(); prefix != "" { // the nodes may not have known that they were the last
		node.RemoveMarkers(r.what.Node.CheckpointDir, prefix)
	}
	r.closeEvents()
	if r.stdin.Suspend(); r.driver.Latest().Interrupted && console.GetsCtrlC() {
		sys.Raise(unix.SIGINT) // a shell breaks out of its loop or script only for a command that has died of it
	}
	return r.driver.Latest().Status, err
}
