package simulation

import (
	"slices"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// A tenant is a job whose one node is at an agent that is not its own.
type tenant struct {
	*driver.Driver
	root    *overlay.Root
	address overlay.Address
}

func (t *tenant) Order(_ int, order msg.Order) { t.root.Send(t.address, order) }
func (t *tenant) Reported(report msg.Report)   { t.StepLater(job.Reported{Report: report}) }
func (t *tenant) Lost(lost overlay.AgentLost)  { t.StepLater(job.Lost{Cause: lost.Cause}) }
func (*tenant) Signalled(syscall.Signal)       {}
func (*tenant) Forget()                        {}
func (*tenant) Say(string)                     {}
func (*tenant) Stepped(_, _ job.Effects)       {}

func TestOneAgentHoldsTheNodesOfSeveralJobs(t *testing.T) {
	w := newWorld(scenario{slots: []int{2}, ranks: 2, rounds: 2})
	what := w.what
	root := overlay.NewRoot(w.mpiexec, w.mpiexec, overlay.RootEvents{Emptied: func() {}})
	var tenants []*tenant
	w.mpiexec.run(func() {
		relay := root.StartAgent(overlay.StartAgent{Host: spec.Host{Name: "relay"}, Cluster: what.Cluster})
		agent := root.StartAgent(overlay.StartAgent{Host: what.Hosts[0], Parent: relay, Cluster: what.Cluster})
		for _, name := range []string{"a", "b", "c"} {
			next := &tenant{root: root, address: overlay.Address{Agent: agent, Job: root.NewJob()}}
			next.Driver = driver.New(w.mpiexec, job.New(name, what, place.New(what, ownHost), kvs.NewStore(1<<20)), next, next)
			root.Open(next.address, overlay.OpenNode{}, next)
			next.Step(job.Begin{})
			tenants = append(tenants, next)
		}
	})
	w.runUntil(func() bool { return len(w.ranks) == 6 })
	w.ranks[slices.IndexFunc(w.ranks, func(r *rank) bool { return r.Group.Space == "b_0" })].die(syscall.SIGSEGV)
	w.runUntil(func() bool { return w.now.Sub(w.began) > forever })

	for i, want := range []int{0, 139, 0} {
		if end := tenants[i].Latest(); !end.Done || end.Status != want {
			t.Errorf("job %d: done is %v, with status %d; want %d", i, end.Done, end.Status, want)
		}
	}
	if agents := len(w.livingAgents()); agents != 2 || w.broken != "" {
		t.Errorf("%d agents wait for more jobs. %s", agents, w.complaint)
	}
}
