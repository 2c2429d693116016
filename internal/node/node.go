// Package node sees one host's ranks of one job from their start to their end.
//
// A node obeys its job's orders and reports what happens; the job decides. It gets its ranks from a [Source], and serves
// each protocol through a [Service]. It makes no system call of its own for either, so the simulation runs it unchanged.
// Package nodehost wires the real ones.
//
// Everything here belongs to the event loop. Work that may block goes through [Tasks].
package node

import (
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/streams"
)

// Config is what every node needs.
type Config struct {
	Loop    loop.Loop
	Files   *loop.Queue // for work on files; the nodes of a process share it
	Log     hclog.Logger
	Options spec.Node
	Report  func(msg.Report) // must not call back into the node
}

// A Core is a node as its parts see it.
type Core struct {
	Loop    loop.Loop
	Log     hclog.Logger
	Options spec.Node
	Ranks   *Ranks
	Tasks   *Tasks

	// Report passes a report on to the job. It does nothing once the node is done.
	Report func(msg.Report)
	Stage  func() Stage
	// SourceEnded is for the source to call, once: see [Source.End].
	SourceEnded func(Remains)
}

// A Node is one job's ranks on one host.
type Node struct {
	parts  Parts
	report func(msg.Report)

	ranks        *Ranks
	starter      *starter
	ending       *ending
	checkpointer *checkpointer
	tasks        *Tasks
	output       *streams.Output
	input        *streams.Input
}

// New returns a node that has no ranks yet. It calls assemble to make its parts.
func New(config Config, assemble func(Core) Parts) *Node {
	n := new(Node)
	n.report = func(report msg.Report) {
		if n.ending.stage != Done {
			config.Report(report)
		}
	}
	n.tasks = &Tasks{loop: config.Loop, files: config.Files, idle: func() { n.ending.reportIfDone() }}
	n.output = streams.NewOutput(n.report, func() { n.ending.outputEnded() })
	n.input = streams.NewInput(config.Loop, config.Options, n.report)
	n.ranks = &Ranks{
		parts: &n.parts, loop: config.Loop, log: config.Log, report: n.report, tasks: n.tasks, output: n.output, input: n.input,
		placement: config.Options.Placement, groups: map[int]*Group{}, live: map[*Rank]bool{},
	}
	n.ranks.search = mpiSearch{ranks: n.ranks, isWanted: config.Options.RunsOn}
	n.ending = &ending{
		parts: &n.parts, loop: config.Loop, log: config.Log, report: config.Report, ranks: n.ranks, tasks: n.tasks,
		output: n.output, input: n.input,
	}
	n.checkpointer = &checkpointer{loop: config.Loop, parts: &n.parts, ranks: n.ranks}
	n.starter = &starter{parts: &n.parts, ranks: n.ranks, ending: n.ending, checkpointer: n.checkpointer}
	n.parts = assemble(Core{
		Loop: config.Loop, Log: config.Log, Options: config.Options, Ranks: n.ranks, Tasks: n.tasks, Report: n.ranks.relay,
		Stage: func() Stage { return n.ending.stage }, SourceEnded: n.ending.sourceEnded,
	})
	return n
}

// Obey carries out an order. It must not be called from a connection's handler.
func (n *Node) Obey(order msg.Order) {
	services := n.parts.Services
	switch order := order.(type) {
	case msg.Open:
		if order.WantsPort {
			n.report(n.parts.Inspector.FindPort())
		}
	case msg.Launch:
		n.starter.launch(order)
	case msg.RestartRank:
		n.starter.restart(order.Proc)
	case msg.Mapped:
		n.ranks.setMap(order)
		services.obeyAll(order)
	case msg.Retire:
		n.ranks.retire(order)

	case msg.FenceDone:
		services.obey(order.Barrier.Service, order)
	case msg.Reopen:
		services.obey(order.Barrier.Service, order)
	case msg.Answer:
		services.obey(order.ID.Service, order)
	case msg.Introduce, msg.Fetch, msg.Helper, msg.PeerGroup, msg.ForgetPeer, msg.Failed:
		services.obey(msg.PMIx, order)
	case msg.Journaled, msg.JournalNotice:
		services.obey(msg.Journal, order)
	case msg.WatchBarriers, msg.RankDied:
		services.obeyAll(order)

	case msg.Forward:
		n.parts.Source.Obey(order)
		n.checkpointer.forwarded(order.Signal)
	case msg.Interrupt, msg.Resize, msg.Keys, msg.ResizePane, msg.RemoveMarkers:
		n.parts.Source.Obey(order)
	case msg.Checkpoint:
		n.checkpointer.obey(order)
	case msg.HoldOutput:
		n.output.Hold(order)
	case msg.Credit:
		n.output.Credit(order)
	case msg.Input:
		n.input.Obey(order)
	case msg.Probe:
		n.probe(order)

	case msg.Stop:
		n.ending.stop(order)
	case msg.Abandon:
		n.output.Discard()
		n.ending.stop(msg.Stop{Signal: syscall.SIGKILL})
	case msg.Finish:
		n.ending.finish(order)
	}
}

func (n *Node) probe(order msg.Probe) {
	report := msg.Probed{ID: order.ID}
	for _, service := range n.parts.Services {
		report.Waits = append(report.Waits, service.Waits()...)
	}
	if order.Depth == msg.Waits {
		n.report(report)
		return
	}
	n.parts.Inspector.Sample(order.Depth, func(samples []msg.Sample) {
		report.Samples = samples
		n.report(report)
	})
}
