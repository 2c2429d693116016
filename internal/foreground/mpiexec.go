package foreground

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/term"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// Job is mpiexec. It takes -timeout over from the timer.
func Job(what spec.Job, timer *LaunchTimer, in *Membership) (status int, err error) {
	var nameClient *resident.NameClient
	if what.Cluster.NameServer != "" {
		nameClient, err = dialNames(what, timer)
		if err != nil {
			return 0, err
		}
	}
	window, err := openPaneWindow(&what)
	if err != nil {
		return 0, err
	}
	defer window.discardUnlessShown()
	what.Node.Terminal = console.Terminal(what)
	what.PID = os.Getpid()
	what.Watch.Stalls = spec.InLog
	if term.IsTerminal(syscall.Stderr) {
		what.Watch.Stalls = spec.AtTerminal
	}
	process, err := nodehost.NewProcess(console.Threads(what))
	if err != nil {
		return 0, err
	}
	defer process.IO.Close()

	plan := place.New(what, process.Hostname)
	firstNodes := plan.Deal(0, what.Apps)
	what = suitedTo(what, plan, firstNodes)
	if what.Cluster.IsInPool && !slices.ContainsFunc(plan.Hosts, func(host spec.Host) bool { return host.Local }) {
		process.SuitToLinks() // All its work comes by the link to the pool.
	}
	o := newRealJob("mpiexec", process, what, plan, overlay.NodesOf(process), in.client, window)
	if err := o.CheckFiles(firstNodes); err != nil {
		return 0, err
	}
	if err := o.watchers.open(what.Watch, process.IO, o.Say); err != nil {
		return 0, err
	}
	o.SetOrigin(overlay.FindOrigin(what))
	elapsed := timer.handOver()  // It would leave a keeper behind.
	o.OpenIfLocal(firstNodes[0]) // Its keeper starts up while this process does the rest.
	if nameClient != nil {
		o.extras = append(o.extras, newNameServerLink(o, nameClient))
	}
	defer o.catchSignals(process)()
	o.Step(job.Begin{Elapsed: elapsed})
	serveStatus(o)
	return o.finish()
}

// suitedTo returns the job with the settings that depend on where its first ranks run. It may block.
func suitedTo(what spec.Job, plan place.Plan, firstNodes []int) spec.Job {
	if slices.ContainsFunc(plan.Hosts, func(host spec.Host) bool { return host.Server != "" }) {
		what.Apps = overlay.WithoutSecretFile(what.Apps, os.Getenv("MUSTER_SECRET_FILE"))
	}
	for rank, index := range firstNodes {
		if what.Node.Stdin.Has(rank) && !plan.Hosts[index].Local {
			what.Node.RemoteStdin = true
		}
		if what.Cluster.LocalStep == spec.LocalStepIfRemote && !plan.Hosts[index].Local {
			what.Cluster.LocalStep = spec.LocalStepAlways
		}
	}
	what.Node.LendsStdin = what.Node.Stdin.Count(len(firstNodes)) == 1 && !what.Node.Terminal.Stdin
	if what.Node.RelaysStdin(len(firstNodes)) && !what.Node.Interactive && sys.IsNull(syscall.Stdin) {
		what.Node.Stdin = spec.Ranks{} // Each rank then has its own /dev/null, and no message is spent on it.
	}
	return what
}
