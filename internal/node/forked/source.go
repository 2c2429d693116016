// Package forked is the source of ranks that a node starts itself, through a keeper.
//
// [Source] prepares each group off the loop, since programs and checkpoints may be in a folder that does not answer. Its
// children then feed the keeper, and pass on what becomes of each process. Beside that, this is where a node looks at
// processes: for probes, for who holds its output, and for a rank that runs MPI alone.
//
// Everything here belongs to the event loop, but for the functions that say that they block.
package forked

import (
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// Config is what a source needs of its node and its process.
type Config struct {
	node.Core
	IO       *ioloop.Loop
	Parent   *keeper.Parent
	System   sys.System
	Account  *limits.Account
	Threads  *limits.Threads
	OOMKills *OOMKills
	// ServePMI takes over the node's end of a rank's PMI socket, even if it fails.
	ServePMI func(r *node.Rank, socket int) error
}

// A Source is the [node.Source] of forked ranks.
type Source struct {
	config   *Config
	children *children
	cleaner  *cleaner
	noKeeper error // why none could be started

	preparing  map[int][]syscall.Signal // the groups before their start, with the signals that have come for them
	groups     map[int]*group           // from their start until they are retired
	panes      panes
	hasThreads bool
}

// New starts the keeper, so that it gets ready while the job does. If that fails, so will each launch.
func New(config Config) *Source {
	const keepersDescriptors = 3
	s := &Source{config: &config, preparing: map[int][]syscall.Signal{}, groups: map[int]*group{}, panes: panes{}}
	s.children = newChildren(s.config)
	s.cleaner = &cleaner{children: s.children, patterns: map[int][]string{}}
	config.Account.Take(keepersDescriptors)
	s.children.keeper, s.noKeeper = config.Parent.Start(config.IO, s.children)
	if s.noKeeper == nil && config.Options.Scheduler == "slurm" {
		s.children.keeper.WatchSignals()
	}
	if limits := config.Options.Limits; s.noKeeper == nil && limits != nil {
		s.children.keeper.SetLimits(*limits)
	}
	return s
}

// Inspector returns the one that looks at this source's processes.
func (s *Source) Inspector() node.Inspector { return inspector{s.config, s.children} }

// Cleaner returns the one that has the keeper remove files.
func (s *Source) Cleaner() node.Cleaner { return s.cleaner }

// KeeperPID returns the process that all ranks are below, or 0 if it is gone.
func (s *Source) KeeperPID() int { return s.children.keeperPID() }

// Prepare is part of [node.Source].
func (s *Source) Prepare(g *node.Group, done func(error)) {
	err := s.noKeeper
	if err == nil {
		err = s.config.Account.Screen(g.Neighbors)
	}
	if err != nil {
		done(err)
		return
	}
	s.preparing[g.Group] = nil
	s.panes.add(g.Panes)
	s.config.OOMKills.begin(s.config.System)
	p := &preparation{launch: g.Launch, options: s.config.Options, system: s.config.System}
	s.config.Tasks.InTurn(p.run, func() {
		g.Programs, g.Seats, g.Crowded = p.programs, p.seats, p.crowded
		done(p.err)
	})
}

// Start is part of [node.Source].
func (s *Source) Start(ranks []*node.Rank) error {
	g, isRestart := s.groups[ranks[0].Proc.Group]
	if !isRestart {
		g = newGroup(ranks[0].Group, s.config.Options, s.config.System)
	}
	starts, descriptors := make([]*child, len(ranks)), 0
	for i, r := range ranks {
		starts[i] = g.newChild(r)
		s.panes.assign(starts[i])
		starts[i].owed = slices.Clip(s.preparing[r.Proc.Group])
		descriptors += starts[i].streamCount() + r.Program.Connections
	}
	delete(s.preparing, g.Launch.Group)
	if isRestart { // It has the room that its last start had.
		s.config.Account.Take(descriptors)
	} else if err := s.config.Account.Reserve(descriptors, len(ranks), g.Neighbors); err != nil {
		return err
	}
	s.groups[g.Launch.Group] = g
	s.reserveThreads(g.Neighbors)
	s.children.enqueue(starts)
	return nil
}

func (s *Source) reserveThreads(ranks int) {
	const soon = 100 * time.Millisecond
	reserve := func() {
		if k := s.children.keeper; k != nil && !s.hasThreads {
			s.hasThreads = true
			k.ReserveThreads()
			s.config.Threads.Reserve()
		}
	}
	if s.config.Threads.AreUrgent(ranks) {
		reserve()
	} else if !s.hasThreads {
		s.config.Loop.After(soon, reserve)
	}
}

// Signal is part of [node.Source].
func (s *Source) Signal(r *node.Rank, signal syscall.Signal) {
	if c := s.children.byRank[r]; c != nil {
		s.children.signal(c, signal)
	}
}

// Obey is part of [node.Source].
func (s *Source) Obey(order msg.Order) {
	switch order := order.(type) {
	case msg.Forward:
		s.forward(order)
	case msg.Interrupt:
		if c := s.children.byRank[s.config.Ranks.Find(order.Proc)]; c != nil && !c.interruptTerminal() {
			s.children.signal(c, syscall.SIGINT)
		}
	case msg.Resize:
		s.resize(order.Rows, order.Columns)
	case msg.Keys:
		s.panes.press(order, s.config.Report)
	case msg.ResizePane:
		s.panes.resize(order)
	case msg.RemoveMarkers:
		dir := s.config.Options.CheckpointDir
		s.config.Tasks.InTurn(func() { RemoveMarkers(dir, order.Prefix) }, func() {})
	case msg.Retire:
		delete(s.preparing, order.Group)
		delete(s.groups, order.Group)
		s.cleaner.removeNow(order.Group)
	}
}

func (s *Source) forward(order msg.Forward) {
	signal, route := order.Signal, keeper.ByMpiexec
	if order.IsFromStep {
		route = keeper.ByStep
	}
	if signal == syscall.SIGSTOP || signal == syscall.SIGCONT {
		s.children.suspend(signal == syscall.SIGSTOP)
		return
	}
	for group, owed := range s.preparing {
		s.preparing[group] = withSignal(owed, signal)
	}
	s.children.signalAll(signal, route)
}

func (s *Source) resize(rows, columns int) {
	s.config.Options.Terminal.Rows, s.config.Options.Terminal.Columns = rows, columns
	for _, c := range s.children.byRank {
		if c.pane == nil && c.terminal != nil && c.terminal.ResizeTerminal(rows, columns) == nil {
			s.children.signal(c, syscall.SIGWINCH)
		}
	}
}

// End is part of [node.Source].
func (s *Source) End(how node.End) {
	if s.config.Options.EndsAlone {
		for _, g := range s.groups {
			s.cleaner.spareIfEndedWell(g.Group)
		}
	}
	k := s.children.keeper
	switch {
	case k == nil:
		s.config.SourceEnded(node.Remains{})
	case how.Spare:
		k.Release()
	case how.IsPassedOn:
		k.EndByPassingOn(how.Signal)
	default:
		k.End(how.Signal, how.Settle)
	}
}
