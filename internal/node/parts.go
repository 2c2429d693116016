package node

import (
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// Parts are what differs from one kind of node to another.
type Parts struct {
	Source    Source
	Inspector Inspector
	Services  Services
}

// A Source is where a node's ranks come from: it forks them, or they dial in, or one has started this process.
// It tells [Ranks] of each start and each end.
type Source interface {
	// Prepare finds what can be wrong with a group before any rank of it starts. If it is to start programs, it fills in the
	// group's Programs and Seats. It calls done once, now or later.
	Prepare(g *Group, done func(error))
	// Start takes all of a group's ranks, or later one that is to start again. If it fails, it has taken none.
	Start(ranks []*Rank) error
	// Signal does nothing to a rank that does not run, or that is not this process's to signal.
	Signal(r *Rank, signal syscall.Signal)
	// Obey takes the orders that concern only processes and their files: [msg.Forward], [msg.Interrupt], [msg.Resize],
	// [msg.Keys], [msg.ResizePane], [msg.RemoveMarkers] and [msg.Retire].
	Obey(order msg.Order)
	// End starts no more ranks and ends all processes. It may be called again, with SIGKILL. Once they are gone, for this or
	// any other reason, the source calls [Core.SourceEnded].
	End(how End)
}

// End says how a source is to end its processes.
type End struct {
	Signal     syscall.Signal
	Settle     time.Duration // to wait first, for processes that are on their way out
	IsPassedOn bool          // see [msg.Stop]
	Spare      bool          // in place of a signal: what the ranks have left running is to live on
}

// Remains are what a source has found at its end.
type Remains struct {
	Leftovers msg.Processes // were there at the first End
	Survivors msg.Processes // have outlived SIGKILL
}

// An Inspector looks at the ranks' processes and their host. A method that takes done calls it once, now or later.
type Inspector interface {
	Sample(depth msg.Depth, done func([]msg.Sample))
	// FindWriters looks for the processes that have one of the files open as other than their stdin.
	FindWriters(files []string, done func(msg.Processes))
	// FindMPI reports whether a rank, or a process below it, has an MPI library loaded.
	FindMPI(r *Rank, done func(hasMPI bool))
	// Catches reports whether a running rank is seen to catch or to ignore a signal.
	Catches(r *Rank, signal syscall.Signal) bool
	FindPort() msg.FreePort
}

// NoInspector is for ranks whose processes cannot be seen from here.
type NoInspector struct{}

// Sample is part of [Inspector].
func (NoInspector) Sample(_ msg.Depth, done func([]msg.Sample)) { done(nil) }

// FindWriters is part of [Inspector].
func (NoInspector) FindWriters(_ []string, done func(msg.Processes)) { done(msg.Processes{}) }

// FindMPI is part of [Inspector].
func (NoInspector) FindMPI(_ *Rank, done func(bool)) { done(false) }

// Catches is part of [Inspector].
func (NoInspector) Catches(*Rank, syscall.Signal) bool { return false }

// FindPort is part of [Inspector].
func (NoInspector) FindPort() msg.FreePort { return msg.FreePort{Failure: "its ranks are elsewhere"} }

// A Cleaner removes the files that services make, or that killed ranks leave, even if this process is killed first.
type Cleaner interface {
	// RemoveAfterGroup takes patterns for [filepath.Glob].
	RemoveAfterGroup(g *Group, patterns ...string)
	RemoveAfterJob(path string)
}

// NoCleaner is for ranks whose files may be on other hosts.
type NoCleaner struct{}

// RemoveAfterGroup is part of [Cleaner].
func (NoCleaner) RemoveAfterGroup(*Group, ...string) {}

// RemoveAfterJob is part of [Cleaner].
func (NoCleaner) RemoveAfterJob(string) {}

// A Service speaks one protocol to a node's ranks, and passes what concerns the job to [Core.Report].
type Service interface {
	// Add comes with a group's launch. Orders about the group may follow at once.
	Add(g *Group) error
	// Prepare follows the source's, and offers the service to the group's Programs. It calls done once, now or later.
	Prepare(g *Group, done func(error))
	// RankEnv returns the variables that a rank needs of its own. It is called once, just before the rank is forked.
	RankEnv(r *Rank) spec.Env
	// Obey takes the orders that name the service, and those about groups and ranks that any service may care for.
	Obey(order msg.Order)
	// Waits returns the barriers that only some of this node's members are in.
	Waits() []msg.Wait
	// RankEnded comes before the report of a rank's exit, so that the service can first report the rank's last requests.
	RankEnded(r *Rank)
	// Close comes when all processes are gone. It calls done once, now or later, after the service's last report.
	Close(done func())
}

// Services are a node's, in the order of [msg.Service]. A node may lack the last ones.
type Services []Service

func (services Services) obey(name msg.Service, order msg.Order) {
	if int(name) < len(services) {
		services[name].Obey(order)
	}
}

func (services Services) obeyAll(order msg.Order) {
	for _, service := range services {
		service.Obey(order)
	}
}
