package job

import (
	"slices"
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// groupLaunch is what the launcher keeps in each group.
type groupLaunch struct {
	launch     msg.Launch // but for what differs between nodes
	launching  int        // shares that have yet to report their start
	spawner    *spawner   // the rank that waits for that; nil for the first group, and once it has its answer
	introduced []*node    // those without a share that have been told of it
	isMapped   bool       // every rank has its domain
	mpi        spec.MPIUse
}

// A launcher makes groups, orders their start, and retires them when they have ended.
type launcher struct {
	*lasting
	nodes       *nodeTable
	roster      *roster
	verdict     *verdict
	exchange    *exchange
	stdin       *stdinRelay
	checkpoints *checkpoints

	groups        int // launched so far
	ranks         int // likewise
	toldOfRefusal bool
}

func (l *launcher) launchFirstGroup() {
	if err := l.launch(l.spec.Apps, nil); err != nil {
		l.verdict.fail(failure{kind: lastingFault, status: msg.StatusInternal, cause: err.Error()})
	}
}

// launch makes a group, and orders its start. The first group has no spawner.
func (l *launcher) launch(apps []spec.App, by *spawner) error {
	order := l.describe(apps, by)
	name, space, err := l.exchange.spaces.createForGroup(order.Group, order.Preput)
	if err != nil {
		return err
	}
	order.Space = name
	g := l.roster.enrol(order.Group, order.Size, l.plan.Arrival != place.Started)
	g.launch, g.spawner, g.space = order, by, space
	if l.plan.Arrival != place.Joining { // Ranks that join bring their own nodes.
		l.place(g)
	}
	l.groups++
	l.ranks += order.Size

	for _, s := range g.shares {
		s.sent = space.Version()
		l.launchShare(g, s, s.node.machine.live)
	}
	return nil
}

// describe returns what all nodes are told of the next group.
func (l *launcher) describe(apps []spec.App, by *spawner) msg.Launch {
	order := msg.Launch{
		Group: l.groups, Size: spec.Size(apps), Apps: apps, Universe: l.spec.Universe, Slots: l.spec.Slots, ByNode: l.spec.ByNode,
		Namespace: l.spec.Namespace + l.recovery.suffix(), Restarts: l.recovery.attempts,
	}
	if by != nil {
		order.Spawner, order.Parent, order.Preput = &by.Proc, by.space, by.Preput
	}
	if l.spec.MemoryKinds != "" {
		order.Facts = []kvs.Pair{{Key: "PMI_mpi_memory_alloc_kinds", Value: l.spec.MemoryKinds}}
	}
	return order
}

// place gives each rank the node that the plan deals it. Unless the map comes late, each node is a domain.
func (l *launcher) place(g *group) {
	dealt := l.plan.Deal(l.ranks, g.launch.Apps)
	l.nodes.catchUpWith(l.plan.Hosts)
	for number, index := range dealt {
		r, n := &g.ranks[number], l.nodes.all[index]
		l.roster.place(r, n, n.machine.live)
		if !l.plan.LateMap {
			l.roster.putInDomain(r, strconv.Itoa(index))
		}
	}
	if !l.plan.LateMap {
		mapped := mapGroup(g, l.plan)
		g.launch.Map, g.launch.HostNames = mapped.Map, mapped.HostNames
		g.launch.Facts = append(mapped.Facts, g.launch.Facts...)
	}
}

func (l *launcher) launchShare(g *group, s *share, neighbors int) {
	order := g.launch
	order.Ranks, order.Turns, order.Neighbors = s.ranks, s.turns, neighbors
	order.Marker, order.Proofs = l.recovery.markers.of(g, s, l.nodes)
	g.launching++
	l.nodes.order(s.node, order)
}

// launched takes a node's report that its ranks of a group have started.
func (l *launcher) launched(report msg.Launched) {
	g := l.roster.groups[report.Group]
	if g == nil {
		return
	}
	g.mpi = max(g.mpi, report.MPI)
	g.launching--
	switch {
	case g.launching != 0:
	case g.spawner != nil:
		l.answerSpawn(g)
		l.retireIfEnded(g)
	case g.index == 0:
		l.beginStdin(g)
		l.checkpoints.beginIfReady(g)
	}
}

// beginStdin waits for the whole first group, so that no reader misses the beginning.
func (l *launcher) beginStdin(g *group) {
	if !l.spec.Node.RelaysStdin(len(g.ranks)) || l.verdict.phase != running {
		return
	}
	var readers []*node
	for _, s := range g.shares {
		if slices.ContainsFunc(s.ranks, l.spec.Node.Stdin.Has) {
			readers = append(readers, s.node)
		}
	}
	l.stdin.begin(readers)
}

// launchFailed fails the job, unless the group was only being spawned. That is an error to its caller alone.
func (l *launcher) launchFailed(report msg.LaunchFailed) {
	switch g := l.roster.groups[report.Group]; {
	case g == nil || l.verdict.phase != running:
	case g.spawner == nil:
		l.verdict.fail(failure{kind: lastingFault, status: report.Status, cause: report.Cause})
	default:
		l.refuseSpawn(g.spawner, report.Cause)
		l.verdict.suspects.removeGroup(g, certain, awaitingExit, awaitingSignal, awaitingGroup)
		l.exchange.barriers.refuseAllOf(g)
		l.retire(g)
	}
}

// retireIfEnded keeps the first group, which is no burden, and one whose spawner has yet to be answered.
func (l *launcher) retireIfEnded(g *group) {
	if g.index > 0 && g.live == 0 && g.launching == 0 {
		l.retire(g)
	}
}

// retire drops all that the job and its nodes hold of a spawned group.
func (l *launcher) retire(g *group) {
	l.roster.retire(g)
	l.exchange.forget(g)
	l.nodes.orderGroup(g, msg.Retire{Group: g.index})
	for _, n := range g.introduced {
		l.nodes.order(n, msg.Retire{Group: g.index})
	}
}
