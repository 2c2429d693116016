package job

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// groupLaunch is what the starter keeps in each group.
type groupLaunch struct {
	launch     msg.Launch // but for what differs between nodes
	launching  int        // shares that have yet to report their start
	spawner    *spawner   // the rank that waits for that; nil for the first group, and once it has its answer
	introduced []*node    // those without a share that have been told of it
	awaitsPort bool       // for -torch, before any share is launched
	slurmStep  *slurmStep // is nil outside Slurm
	isMapped   bool       // every rank has its domain
	mpi        spec.MPIUse
}

// A starter makes groups, orders their start, and retires them when they have ended.
type starter struct {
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

func (st *starter) launchFirstGroup() {
	if err := st.launch(st.spec.Apps, nil); err != nil {
		st.verdict.fail(failure{kind: lastingFault, status: msg.StatusInternal, cause: err.Error()})
	}
}

// launch makes a group, and orders its start. The first group has no spawner.
func (st *starter) launch(apps []spec.App, by *spawner) error {
	if err := st.refuseLostHosts(apps); err != nil {
		return err
	}
	order := st.describe(apps, by)
	name, space, err := st.exchange.spaces.createForGroup(order.Group, order.Preput)
	if err != nil {
		return err
	}
	order.Space = name
	g := st.roster.enrol(order.Group, order.Size, st.plan.Arrival != place.Started)
	g.launch, g.spawner, g.space = order, by, space
	if st.plan.Arrival != place.Joining { // Ranks that join bring their own nodes.
		st.place(g)
	}
	st.groups++
	st.ranks += order.Size

	if by == nil && st.spec.Node.Placement.Torch {
		st.askForPort(g)
	} else {
		st.launchShares(g)
	}
	return nil
}

func (st *starter) launchShares(g *group) {
	for _, s := range g.shares {
		s.sent = g.space.Version()
		st.launchShare(g, s, s.node.machine.live)
	}
}

// describe returns what all nodes are told of the next group.
func (st *starter) describe(apps []spec.App, by *spawner) msg.Launch {
	order := msg.Launch{
		Group: st.groups, Size: spec.Size(apps), Apps: apps, Universe: st.spec.Universe, Slots: st.recovery.slotsLeft(), ByNode: cmp.Or(apps[0].Dealing, &st.spec.Dealing).ByNode,
		Namespace: st.spec.Namespace + st.recovery.suffix(), Restarts: st.recovery.attempts, MaxRestarts: st.spec.Recovery.MaxRestarts,
	}
	if by != nil {
		order.Spawner, order.Parent, order.Preput = &by.Proc, by.space, by.Preput
	}
	if st.spec.MemoryKinds != "" {
		order.Facts = []kvs.Pair{{Key: "PMI_mpi_memory_alloc_kinds", Value: st.spec.MemoryKinds}}
	}
	return order
}

// place gives each rank the node that the plan deals it. Unless the map comes late, each node is a domain.
func (st *starter) place(g *group) {
	dealt := st.plan.Deal(st.ranks, g.launch.Apps)
	st.nodes.catchUpWith(st.plan.Hosts)
	for number, index := range dealt {
		r, n := &g.ranks[number], st.nodeOrSubstitute(index)
		st.roster.place(r, n, n.machine.live)
		if !st.plan.LateMap {
			st.roster.putInDomain(r, strconv.Itoa(n.index))
		}
	}
	if st.spec.Node.Scheduler == "slurm" {
		g.slurmStep = st.describeStep(g)
	}
	if !st.plan.LateMap {
		mapped := mapGroup(g, st.plan)
		g.launch.Map, g.launch.HostNames = mapped.Map, mapped.HostNames
		g.launch.Facts = append(mapped.Facts, g.launch.Facts...)
	}
}

func (st *starter) orderFor(g *group, s *share, neighbors int) msg.Launch {
	order := g.launch
	order.Ranks, order.Turns, order.Neighbors = s.ranks, s.turns, neighbors
	order.Share, order.Shares = s.number, len(g.shares)
	order.Marker, order.Proofs = st.recovery.markers.of(g, s, st.nodes)
	if g.slurmStep != nil {
		g.slurmStep.addTo(&order, s)
	}
	return order
}

func (st *starter) launchShare(g *group, s *share, neighbors int) {
	order := st.orderFor(g, s, neighbors)
	g.launching++
	s.isLaunching = true
	st.nodes.order(s.node, order)
}

// launchMoved is for ranks that start again on a new node, which is no part of the group's own launch.
func (st *starter) launchMoved(g *group, s *share) {
	order := st.orderFor(g, s, s.node.machine.live)
	for _, number := range s.ranks {
		order.Starts = append(order.Starts, g.ranks[number].start)
	}
	st.nodes.order(s.node, order)
}

// shareLost is for one whose ranks move. The group's launch does not wait for it.
func (st *starter) shareLost(g *group, s *share) { st.launched(s.node, msg.Launched{Group: g.index}) }

// launched takes a node's report that its ranks of a group have started.
func (st *starter) launched(n *node, report msg.Launched) {
	g := st.roster.groups[report.Group]
	if g == nil || g.shareOn[n] == nil || !g.shareOn[n].isLaunching {
		return
	}
	g.shareOn[n].isLaunching = false
	g.mpi = max(g.mpi, report.MPI)
	g.launching--
	switch {
	case g.launching != 0:
	case g.spawner != nil:
		st.answerSpawn(g)
		st.retireIfEnded(g)
	case g.index == 0:
		st.beginStdin(g)
		st.checkpoints.beginIfReady(g)
	}
}

// beginStdin waits for the whole first group, so that no reader misses the beginning.
func (st *starter) beginStdin(g *group) {
	if !st.spec.Node.RelaysStdin(len(g.ranks)) || st.verdict.phase != running {
		return
	}
	var readers []*node
	for _, s := range g.shares {
		if slices.ContainsFunc(s.ranks, st.spec.Node.Stdin.Has) && s.node.stage != gone {
			readers = append(readers, s.node)
		}
	}
	st.stdin.begin(readers)
}

// launchFailed fails the job, unless the group was only being spawned. That is an error to its caller alone.
func (st *starter) launchFailed(report msg.LaunchFailed) {
	switch g := st.roster.groups[report.Group]; {
	case g == nil || st.verdict.phase != running:
	case g.spawner == nil:
		st.verdict.fail(failure{kind: lastingFault, status: report.Status, cause: report.Cause})
	default:
		st.refuseSpawn(g.spawner, report.Cause)
		st.verdict.suspects.removeGroup(g, certain, awaitingExit, awaitingSignal, awaitingGroup)
		st.exchange.barriers.refuseAllOf(g)
		st.retire(g)
	}
}

// retireIfEnded keeps the first group, which is no burden, and one whose spawner has yet to be answered.
func (st *starter) retireIfEnded(g *group) {
	if g.index > 0 && g.live == 0 && g.launching == 0 {
		st.retire(g)
	}
}

// retire drops all that the job and its nodes hold of a spawned group.
func (st *starter) retire(g *group) {
	st.roster.retire(g)
	st.exchange.forget(g)
	st.nodes.orderGroup(g, msg.Retire{Group: g.index})
	for _, n := range g.introduced {
		st.nodes.order(n, msg.Retire{Group: g.index})
	}
}
