package node

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/streams"
)

// Ranks are a node's groups and their ranks. The source tells it what happens to them, and it tells the job and the services.
//
// Invariant: a rank is live from [Source.Start] until Exited or NotStarted. The job hears of its start before anything
// else of it, and has its last requests and, as far as there is credit, its last output before it hears of its exit.
type Ranks struct {
	parts  *Parts
	loop   loop.Loop
	log    hclog.Logger
	report func(msg.Report)
	tasks  *Tasks
	output *streams.Output
	input  *streams.Input
	search mpiSearch

	placement spec.Placement

	groups map[int]*Group // that are not retired
	live   map[*Rank]bool
}

// Find returns the latest start of a rank, or nil.
func (rs *Ranks) Find(proc msg.Proc) *Rank {
	if g := rs.groups[proc.Group]; g != nil {
		return g.member(proc.Rank)
	}
	return nil
}

func (rs *Ranks) liveInOrder() []*Rank {
	return slices.SortedFunc(maps.Keys(rs.live), func(a, b *Rank) int { return cmp.Or(a.Proc.Group-b.Proc.Group, a.Proc.Rank-b.Proc.Rank) })
}

// ServiceEnv returns the variables that the services have for one rank. See [Service.RankEnv].
func (rs *Ranks) ServiceEnv(r *Rank) (env spec.Env) {
	for _, service := range rs.parts.Services {
		env = append(env, service.RankEnv(r)...)
	}
	return env
}

// Signal is [Source.Signal], for a service.
func (rs *Ranks) Signal(r *Rank, signal syscall.Signal) { rs.parts.Source.Signal(r, signal) }

// Started takes over the streams of a rank that runs.
func (rs *Ranks) Started(r *Rank, process Process) {
	r.isRunning, r.PID, r.startedAt = true, process.PID, rs.loop.Now()
	rs.log.Debug("started", "group", r.Proc.Group, "rank", r.Proc.Rank, "pid", r.PID)
	rs.report(msg.Started{Proc: r.Proc, PID: process.PID, CPUs: process.CPUs, Peer: process.Peer})
	if process.Stdin != nil {
		r.stdin = rs.input.Add(r.Proc, process.Stdin)
	}
	for _, output := range process.Outputs {
		r.outputs = append(r.outputs, rs.output.Add(r.Proc, output.Stream, output.End))
	}
	if rs.groups[r.Proc.Group] != r.Group { // It was retired while the rank was starting.
		rs.Signal(r, syscall.SIGKILL)
	}
}

// Launched says that a source has done all that it can to start a group.
func (rs *Ranks) Launched(g *Group) {
	if !g.isAbandoned {
		rs.report(msg.Launched{Group: g.Group, MPI: g.MPI()})
	}
}

// LaunchFailed abandons a group. Only its first failure is reported.
func (rs *Ranks) LaunchFailed(g *Group, err error) {
	if g.isAbandoned {
		return
	}
	g.isAbandoned = true
	if refusal, isRefusal := errors.AsType[*program.Refusal](err); isRefusal {
		rs.report(msg.LaunchFailed{Group: g.Group, Status: refusal.Status, Cause: err.Error()})
		return
	}
	rs.report(msg.LaunchFailed{Group: g.Group, Status: msg.StatusInternal, Cause: limits.Explain(err, "cannot start all ranks: reached ")})
}

// NotStarted is the end of a rank that has never run.
func (rs *Ranks) NotStarted(r *Rank) { rs.end(r) }

// StoppedByTerminal says that a rank has been stopped for using the terminal.
func (rs *Ranks) StoppedByTerminal(r *Rank, signal syscall.Signal) {
	r.flushOutput()
	rs.report(msg.StoppedByTerminal{Proc: r.Proc, Signal: signal})
}

// Exited is the end of a rank that has started. It fills in the report's Proc.
func (rs *Ranks) Exited(r *Rank, report msg.Exited) {
	r.isRunning, r.hasSucceeded = false, report.Code == 0 && report.Signal == 0
	r.flushOutput()
	rs.end(r)
	report.Proc = r.Proc
	rs.log.Debug("exited", "group", r.Proc.Group, "rank", r.Proc.Rank, "code", report.Code, "signal", int(report.Signal))
	rs.report(report)
	if report.Signal != 0 {
		rs.search.rankKilled(r)
	}
}

func (rs *Ranks) end(r *Rank) {
	delete(rs.live, r)
	for _, service := range rs.parts.Services {
		service.RankEnded(r)
	}
	r.closeStdin()
}

func (rs *Ranks) setMap(order msg.Mapped) {
	if g := rs.groups[order.Group]; g != nil {
		g.Map, g.HostNames = order.Map, order.HostNames
	}
}

// retire tells the services even of a group that has no rank here, since it may have been introduced to them.
func (rs *Ranks) retire(order msg.Retire) {
	rs.parts.Services.obeyAll(order)
	g := rs.groups[order.Group]
	if g == nil {
		return
	}
	g.isAbandoned = true
	delete(rs.groups, order.Group)
	for _, r := range g.Members() {
		r.closeStdin()
		rs.Signal(r, syscall.SIGKILL)
	}
	rs.parts.Source.Obey(order)
}

// relay is [Core.Report]. It adds the node's part to the reports of the services.
func (rs *Ranks) relay(report msg.Report) {
	switch report := report.(type) {
	case msg.Inited:
		if r := rs.Find(report.Proc); r != nil {
			rs.inited(r)
		}
	case msg.Finalized:
		if r := rs.Find(report.Proc); r != nil {
			r.isFinalized = true
		}
	case msg.Aborted:
		r := rs.Find(report.Proc)
		if r == nil {
			return
		}
		r.flushOutput() // Its last words come before the verdict.
	case msg.Spawn:
		rs.relaySpawn(report)
		return
	}
	rs.report(report)
}

func (rs *Ranks) inited(r *Rank) {
	r.isFinalized = false
	if !r.HasConnected() {
		r.connectedAt = rs.loop.Now()
		rs.search.rankConnected(r)
	}
}

func (rs *Ranks) relaySpawn(request msg.Spawn) {
	r := rs.Find(request.Proc)
	if r == nil {
		return
	}
	if r.Program != nil { // Open MPI passes on the parent's variables, but those that suit this host may not suit the children's.
		supplied := r.Program.Env.Whole().Supplied()
		for i, command := range request.Commands {
			request.Commands[i].Env = slices.DeleteFunc(command.Env, func(entry string) bool { return slices.Contains(supplied, entry) })
		}
	}
	spawnKeys{dir: r.Group.AppOf(request.Rank).Dir, placement: rs.placement}.read(rs.tasks, request, func(report msg.Report) {
		if rs.live[r] {
			rs.report(report)
		}
	})
}
