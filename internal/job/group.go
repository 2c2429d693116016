package job

import (
	"fmt"
	"strconv"

	"github.com/muster/muster/internal/msg"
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
	spaceName string
	space     *kvs.Space
	ranks     []rank
	shares    []*share
	shareOn   map[int]*share // by node
	live      int

	launching int      // shares that have yet to report it
	spawner   *spawner // who waits for that

	usesPMI       bool
	exitedNonzero bool
	// neverInited is the first rank that ended without init, which fails the job if another inits.
	neverInited *failure
	fences      map[string]*fence // by the name of the barrier
	watched     bool              // the nodes report waiting ranks
}

// A share is the ranks of a group on one node.
type share struct {
	node    int
	ranks   []int
	turns   []int // see msg.Launch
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
	node    int
	pid     int
	state   rankState
	ended   bool
	mourned bool // the others know that it is dead, and go on without it
	exit    exit
}

// launch makes a group, and orders its start. The first group has no spawner.
func (j *Job) launch(apps []spec.App, by *spawner) error {
	g := &group{
		Group: msg.Group{Job: j.id, Index: j.launched}, apps: apps, spawner: by, shareOn: map[int]*share{}, fences: map[string]*fence{},
		spaceName: j.name + "_" + strconv.Itoa(j.launched),
	}
	launch := msg.Launch{Group: g.Group, Size: spec.Size(apps), Apps: apps, Universe: j.spec.Universe, Space: g.spaceName}
	if by != nil {
		launch.Parent, launch.Preput = by.space, by.Preput
	}
	if err := j.makeSpace(g, launch.Preput); err != nil {
		return err
	}
	nodes := j.plan.Deal(j.dealt, launch.Size)
	j.enrol(g, nodes)
	launch.Facts = mappingFacts(nodemap.New(nodes))
	if j.spec.MemoryKinds != "" {
		launch.Facts = append(launch.Facts, kvs.Pair{Key: "PMI_mpi_memory_alloc_kinds", Value: j.spec.MemoryKinds})
	}
	for _, s := range g.shares {
		s.sent = g.space.Version()
		launch.Ranks, launch.Turns, launch.Neighbors = s.ranks, s.turns, j.liveOn[j.plan.Hosts[s.node]]
		j.order(s.node, launch)
	}
	return nil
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

// enrol gives a group a rank on each of nodes, and counts them as live.
func (j *Job) enrol(g *group, nodes []int) {
	g.ranks = make([]rank, len(nodes))
	for number, node := range nodes {
		s := g.shareOn[node]
		if s == nil {
			s = &share{node: node}
			g.shares, g.shareOn[node] = append(g.shares, s), s
		}
		s.ranks, s.turns = append(s.ranks, number), append(s.turns, j.liveOn[j.plan.Hosts[node]])
		g.ranks[number].node = node
		j.liveOn[j.plan.Hosts[node]]++
	}
	g.live, g.launching = len(nodes), len(g.shares)
	j.groups[g.Index] = g
	j.launched++
	j.dealt += len(nodes)
	j.live += len(nodes)
}

func mappingFacts(nodes nodemap.Map) []kvs.Pair {
	var facts []kvs.Pair
	if full := nodes.String(); len(full) <= maxStockMapping { // one round will not do: Intel MPI does not wrap around
		facts = append(facts, kvs.Pair{Key: "PMI_process_mapping", Value: full})
	}
	if compact := nodes.Compact(); len(compact) <= maxOwnMapping {
		facts = append(facts, kvs.Pair{Key: "PMI_muster_mapping", Value: compact})
	}
	return facts
}

// find returns nil for a rank of a group that is gone.
func (j *Job) find(proc msg.Proc) (*group, *rank) {
	g := j.groups[proc.Index]
	if g == nil {
		return nil, nil
	}
	return g, &g.ranks[proc.Rank]
}

func (j *Job) markEnded(g *group, r *rank) {
	r.ended = true
	g.live--
	j.live--
	j.liveOn[j.plan.Hosts[r.node]]--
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
	j.store.Destroy(g.spaceName)
	delete(j.groups, g.Index)
}

// retireIfEnded keeps the first group, which is no burden, and one whose spawner has yet to be answered.
func (j *Job) retireIfEnded(g *group) {
	if g.Index > 0 && g.live == 0 && g.launching == 0 {
		j.retire(g)
	}
}
