// Package node runs one host's part of a job: it has a keeper start the ranks, serves their connections, and passes
// their output on.
//
// A node does what its job orders and reports what happens; the job decides. Everything here belongs to the event loop.
package node

import (
	"cmp"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmiserver/protocol"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/kvs"
)

// A Process is what the nodes of one process share.
type Process struct {
	IO           *ioloop.Loop
	Loop         loop.Loop
	Parent       *keeper.Parent
	System       sys.System
	Hostname     string
	IsAgent      bool
	Threads      int // the most that this process can have busy at once
	ProcessLimit int
	MaxBytes     int // that a node stores; 0 for the usual limit

	ownThreads  sync.Once
	descriptors budget
	memory      memoryWatch
	topology    topology
	readBuffer  [64 << 10]byte // as much as a pipe usually holds
}

// A Node is one job's ranks on one host.
type Node struct {
	*Process
	options spec.Node
	log     hclog.Logger
	report  func(msg.Report)

	server    *protocol.Server
	keeper    *keeper.Keeper // nil before the first launch, and once it is gone
	port      *port          // nil until it is needed
	singleton *singleton
	pmix      *pmixHost // nil until it is offered
	output    output
	input     input
	alone     aloneWatch

	introduced map[int]msg.Launch // the groups that have no rank here

	groups   map[int]*group
	ranks    map[keeper.ID]*rank // from the order to start until the exit
	lastID   keeper.ID
	queue    []*rank // that have yet to be ordered
	starting int     // ordered, and not yet heard of

	topologyFile string // empty until a rank asks

	working    int // calls of offLoop
	hasThreads bool
	ending     ending
}

func (p *Process) newNode(options spec.Node, log hclog.Logger, report func(msg.Report)) *Node {
	if options.Index == 0 || !options.SharesHost {
		p.descriptors.reserved = 0 // The nodes of any earlier attempt are done.
	}
	n := &Node{
		Process: p, options: options, log: log, report: report,
		groups: map[int]*group{}, ranks: map[keeper.ID]*rank{}, introduced: map[int]msg.Launch{},
	}
	n.output, n.input, n.alone = newOutput(n), input{node: n}, aloneWatch{node: n}
	n.server = protocol.New(log.Named("pmi"), kvs.NewStore(cmp.Or(p.MaxBytes, spec.MaxStoredBytes)), sharedMemory{n}, time.Now, n.relay)
	return n
}

// NewNode returns a node that has no ranks yet. It hands its reports to a function that must not call back into it.
func (p *Process) NewNode(options spec.Node, log hclog.Logger, report func(msg.Report)) *Node {
	n := p.newNode(options, log, report)
	_ = n.needKeeper() // If that fails, so will the launch.
	return n
}

func (n *Node) needKeeper() (err error) {
	if n.keeper == nil {
		n.descriptors.begin()
		n.descriptors.take(3)
		n.keeper, err = n.Parent.Start(n.IO, listener{n})
	}
	return err
}

// Obey carries out an order. It must not be called from a connection's handler.
func (n *Node) Obey(order msg.Order) {
	if n.pmix.takes(order) {
		return
	}
	switch order := order.(type) {
	case msg.Launch:
		n.launch(order)
	case msg.Mapped:
		n.server.Mapped(order)
		if g := n.groups[order.Group]; g != nil {
			g.Map, g.HostNames = order.Map, order.HostNames
			n.pmix.register(g)
		}
	case msg.FenceDone:
		n.server.FenceDone(order)
	case msg.WatchBarriers:
		n.server.WatchBarriers(order)
	case msg.Answer:
		n.server.Answer(order)
	case msg.Introduce:
		n.introduce(order.Launch)
	case msg.Retire:
		delete(n.introduced, order.Group)
		n.retire(order.Group)
	case msg.Credit:
		n.output.credit(order.Stream, order.Bytes)
	case msg.Input:
		n.input.obey(order)
	case msg.Forward:
		n.forward(order.Signal)
	case msg.Interrupt:
		n.interrupt(order.Proc)
	case msg.Resize:
		n.resize(order.Rows, order.Columns)
	case msg.RankDied:
		n.bereave(order)
	case msg.Reopen:
		n.server.Reopen(order)
	case msg.RestartRank:
		n.revive(order.Proc)
	case msg.RemoveMarkers:
		RemoveMarkers(n.options.CheckpointDir, order.Prefix)
	case msg.Probe:
		n.probe(order)
	case msg.Stop:
		n.stop(order)
	case msg.Finish:
		n.finish(order)
	}
}

// relay passes on a report of the server.
func (n *Node) relay(report msg.Report) {
	switch report := report.(type) {
	case msg.Aborted: // its last words come before the verdict
		n.groups[report.Group].ranks[report.Rank].flushOutput()
	case msg.Spawn:
		n.report(n.withHosts(report))
		return
	case msg.Request:
		switch report.Op {
		case msg.OpGetTopology:
			n.serveTopology(report)
			return
		case msg.OpReinit:
			n.gatherReinit(report)
			return
		}
	case msg.Inited:
		g := n.groups[report.Group]
		g.ranks[report.Rank].hasConnected = true
		n.removeLater(g, program.LeftoverFiles(program.PMI, g.Space)...)
	}
	n.report(report)
}
