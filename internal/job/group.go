package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
	"github.com/muster/muster/pmi/nodemap"
)

const (
	// maxStockMapping is the longest value that MPICH 4 takes from a server without crashing.
	maxStockMapping = 673
	maxOwnMapping   = 64 << 10
)

type group struct {
	msg.Group
	apps      []spec.App
	launch    msg.Launch // but for what differs between nodes
	spaceName string
	space     *kvs.Space
	ranks     []rank
	shares    []*share
	shareOn   map[int]*share // by node
	live      int
	domains   map[string]*domain
	mapped    bool // every rank has one

	introduced map[int]bool // the nodes without a share that know of it

	launching int      // shares that have yet to report it
	spawner   *spawner // who waits for that

	usesPMI       bool
	linksMPI      bool
	runsMPI       bool
	wrapsMPI      bool
	inits         int // ranks that have sent one
	exitedNonzero bool
	// neverInited is the first rank that ended without init, which fails the job if another inits.
	neverInited *failure
	fences      map[string]*fence // by the name of the barrier
	passed      time.Time         // when all ranks last left a barrier
	stalled     map[string]bool   // the barriers whose present round the user has been told of
	watched     bool              // the nodes report waiting ranks
}

// A share is the ranks of a group on one node.
type share struct {
	node    int
	ranks   []int
	turns   []int // see msg.Launch
	live    int
	mourned int
	sent    kvs.Version // of the job's copy of the space, that the node has
	seen    kvs.Version // of the node's copy, that the job has
}

type rankState uint8

const (
	uninited rankState = iota
	inited
	finalized
)

type rank struct {
	node       int
	domain     *domain // nil until it is known
	peer       string  // where it has dialled in from
	pid        int
	state      rankState
	held       bool
	ended      bool
	mourned    bool // the others know that it is dead, and go on without it
	exit       exit
	start      int // see [msg.Proc]
	began      time.Time
	since      time.Time     // in its state
	cpu        time.Duration // known once it has ended
	peakMemory int64
}

// launch makes a group, and orders its start. The first group has no spawner.
func (j *Job) launch(apps []spec.App, by *spawner) error {
	g := &group{
		Group: msg.Group{Job: j.id, Index: j.launched}, apps: apps, spawner: by,
		shareOn: map[int]*share{}, fences: map[string]*fence{}, domains: map[string]*domain{}, stalled: map[string]bool{},
		spaceName: j.name + "_" + strconv.Itoa(j.launched),
	}
	g.launch = msg.Launch{Group: g.Group, Size: spec.Size(apps), Apps: apps, Universe: j.spec.Universe, Space: g.spaceName}
	g.launch.Namespace, g.launch.Restarts = msg.Namespace(j.spec.Namespace+j.history.suffix(), g.Index), j.history.attempts
	g.launch.Slots, g.launch.ByNode = j.spec.Slots, j.spec.ByNode
	if by != nil {
		g.launch.Spawner = &by.Proc
		g.launch.Parent, g.launch.Preput = by.space, by.Preput
	}
	if j.spec.MemoryKinds != "" {
		g.launch.Facts = []kvs.Pair{{Key: "PMI_mpi_memory_alloc_kinds", Value: j.spec.MemoryKinds}}
	}
	if err := j.makeSpace(g, g.launch.Preput); err != nil {
		return err
	}
	j.enrol(g)
	if !j.plan.LateMap {
		mapped := j.makeMap(g)
		g.launch.Map, g.launch.HostNames, g.launch.Facts = mapped.Map, mapped.HostNames, append(mapped.Facts, g.launch.Facts...)
	}
	for _, s := range g.shares {
		s.sent = g.space.Version()
		j.launchShare(g, s, j.liveOn[j.nodes[s.node].machine])
	}
	if by != nil {
		j.record(eventlog.Spawned{Group: g.Index, Size: len(g.ranks), ParentRank: by.Rank, ParentGroup: by.Index})
	}
	if by != nil && by.ByPMIx {
		j.introduceGroups()
	}
	return nil
}

func (j *Job) launchShare(g *group, s *share, neighbors int) {
	launch := g.launch
	launch.Ranks, launch.Turns, launch.Neighbors = s.ranks, s.turns, neighbors
	launch.Marker, launch.Proofs = j.markersFor(g, s)
	g.launching++
	j.order(s.node, launch)
}

func (j *Job) makeSpace(g *group, preput []kvs.Pair) (err error) {
	if g.space, err = j.store.Create(g.spaceName); err != nil {
		return fmt.Errorf("cannot make a key-value space: %w", err)
	}
	for _, pair := range preput {
		if err := g.space.Set(pair); err != nil {
			j.store.Destroy(g.spaceName)
			return fmt.Errorf("cannot preput: %w", err)
		}
	}
	return nil
}

// enrol gives a group its ranks, places those that the plan can, and counts them all as live.
func (j *Job) enrol(g *group) {
	size := g.launch.Size
	g.ranks = slices.Repeat([]rank{{node: nowhere, since: j.now}}, size)
	if j.plan.Arrival != place.Started {
		j.arrivals.missing = size
	}
	if j.plan.Arrival != place.Joining {
		nodes := j.plan.Deal(j.dealt, g.apps)
		j.noteNewNodes()
		for number, node := range nodes {
			g.seat(number, node, j.liveOn[j.nodes[node].machine])
			j.liveOn[j.nodes[node].machine]++
			if !j.plan.LateMap {
				g.settle(number, strconv.Itoa(node))
			}
		}
	}
	g.live, j.groups[g.Index] = size, g
	j.launched++
	j.dealt += size
	j.live += size
}

// seat gives a rank its node.
func (g *group) seat(number, node, turn int) {
	s := g.shareOn[node]
	if s == nil {
		s = &share{node: node}
		g.shares, g.shareOn[node] = append(g.shares, s), s
	}
	s.ranks, s.turns, g.ranks[number].node = append(s.ranks, number), append(s.turns, turn), node
	s.live++
}

// settle gives a rank its domain.
func (g *group) settle(number int, name string) {
	d := g.domains[name]
	if d == nil {
		d = &domain{number: len(g.domains)}
		g.domains[name] = d
	}
	g.ranks[number].domain = d
	d.live++
}

// makeMap is for when every rank has its domain.
func (j *Job) makeMap(g *group) msg.Mapped {
	numbers := make([]int, len(g.ranks))
	for i := range g.ranks {
		numbers[i] = g.ranks[i].domain.number
	}
	nodes := nodemap.New(numbers)
	mapped := msg.Mapped{Group: g.Group, Map: nodes.Compact(), HostNames: j.hostNames(g, nodes)}
	if full := nodes.String(); len(full) <= maxStockMapping { // one round will not do: Intel MPI does not wrap around
		mapped.Facts = append(mapped.Facts, kvs.Pair{Key: "PMI_process_mapping", Value: full})
	}
	if len(mapped.Map) <= maxOwnMapping {
		mapped.Facts = append(mapped.Facts, kvs.Pair{Key: "PMI_muster_mapping", Value: mapped.Map})
	}
	g.mapped = true
	return mapped
}

// hostNames returns [msg.Launch.HostNames].
func (j *Job) hostNames(g *group, nodes nodemap.Map) string {
	names := make([]string, nodes.Nodes())
	for number := range g.ranks {
		if node := nodes.Node(number); names[node] == "" {
			names[node] = j.hostOf(g, number)
			if index := g.ranks[number].node; index < len(j.plan.Hosts) && j.plan.Hosts[index].Server != "" {
				names[node] = j.plan.Hosts[index].Address // without the server's port
			}
			names[node] = strings.ReplaceAll(names[node], ",", "-") // a join may call its host anything
		}
	}
	return strings.Join(names, ",")
}

// find returns nil for a rank that there is not, or not any more.
func (j *Job) find(proc msg.Proc) (*group, *rank) {
	g := j.groups[proc.Index]
	if g == nil || proc.Rank < 0 || proc.Rank >= len(g.ranks) || g.ranks[proc.Rank].node == nowhere {
		return nil, nil
	}
	return g, &g.ranks[proc.Rank]
}

func (j *Job) markEnded(g *group, r *rank) {
	r.ended, r.since = true, j.now
	g.live--
	j.live--
	s := g.shareOn[r.node]
	if s.live--; j.plan.Arrival != place.Joining {
		j.liveOn[j.nodes[r.node].machine]--
	} else if s.live == 0 {
		j.arrivals.idle = append(j.arrivals.idle, r.node)
	}
	if r.domain != nil {
		if r.domain.live--; !j.mayRevive(r) {
			j.releaseIfHopeless(g, r.domain)
		}
	}
}

// retire drops all that the job and its nodes hold of a spawned group.
func (j *Job) retire(g *group) {
	for i := range g.ranks {
		if r := &g.ranks[i]; !r.ended {
			j.markEnded(g, r)
		}
	}
	for _, s := range g.shares {
		j.order(s.node, msg.Retire{Group: g.Group})
	}
	for node := range g.introduced {
		j.order(node, msg.Retire{Group: g.Group})
	}
	j.store.Destroy(g.spaceName)
	j.attributes.Destroy(g.spaceName)
	delete(j.groups, g.Index)
}

// retireIfEnded keeps the first group, which is no burden, and one whose spawner has yet to be answered.
func (j *Job) retireIfEnded(g *group) {
	if g.Index > 0 && g.live == 0 && g.launching == 0 {
		j.retire(g)
	}
}
