package job

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// peers knows which other jobs this one is connected to, and sees that neither side waits for a dead rank of the other.
// Ranks that tolerate faults are told of such a death. Any others are stopped, since Open MPI would let them wait for ever.
type peers struct {
	spec    *spec.Job
	step    *step
	nodes   *nodeTable
	verdict *verdict
	post    *post

	byName map[string]*peer // from the first meeting until the job is gone
}

type peer struct {
	connections int                      // connects, less disconnects
	rounds      map[msg.BarrierID]*round // of those connects, which say who of this job takes part
	sizes       map[int]int              // of its groups that have met this job
	informed    map[groupAtNode]bool
}

// A groupAtNode is a peer's group that a node has been told of.
type groupAtNode struct {
	group int
	node  *node
}

// met is for a round that is about to end well. The peer has named its groups that take part.
func (ps *peers) met(name string, groups []msg.PeerGroup, rd *round) {
	p := ps.byName[name]
	if p == nil {
		p = &peer{rounds: map[msg.BarrierID]*round{}, sizes: map[int]int{}, informed: map[groupAtNode]bool{}}
		ps.byName[name] = p
	}
	if !rd.meeting.IsConnect {
		p.connections = max(p.connections-1, 0)
		if p.connections == 0 {
			clear(p.rounds)
		}
		return
	}
	p.connections++
	p.rounds[rd.id] = rd
	for _, g := range groups {
		if g.Size < 1 || g.Size > spec.MaxRanks {
			continue
		}
		g.Job, p.sizes[g.Group] = name, g.Size
		for _, a := range rd.arrivals {
			if at := (groupAtNode{g.Group, a.node}); !p.informed[at] {
				p.informed[at] = true
				ps.nodes.order(a.node, g)
			}
		}
	}
}

// rankDied tells the peers that a rank of this job was connected to.
func (ps *peers) rankDied(r *rank) {
	for _, name := range slices.Sorted(maps.Keys(ps.byName)) {
		if slices.ContainsFunc(slices.Collect(maps.Values(ps.byName[name].rounds)), func(rd *round) bool { return rd.has(r) }) {
			ps.post.send(msg.Letter{To: name, Failed: &msg.Failed{Group: r.group.index, Ranks: []int{r.number}}})
		}
	}
}

// sayDone is for when all ranks have ended. MPI_Finalize needs no disconnect before it.
func (ps *peers) sayDone() {
	for _, name := range slices.Sorted(maps.Keys(ps.byName)) {
		ps.post.send(msg.Letter{To: name, IsDone: true})
	}
}

func (ps *peers) done(name string) {
	if p := ps.byName[name]; p != nil {
		p.connections = 0
	}
}

// failed takes a peer's word that some of its ranks are dead.
func (ps *peers) failed(name string, dead msg.Failed) {
	if p := ps.byName[name]; p != nil && p.connections > 0 {
		ps.lose(name, "a job that this one is connected to has lost "+msg.NameRanks(dead.Group, dead.Ranks), dead)
	}
}

// gone is for a job that has left the name server, in whatever way.
func (ps *peers) gone(name string) {
	p := ps.byName[name]
	if p == nil {
		return
	}
	delete(ps.byName, name)
	if p.connections > 0 {
		var dead []msg.Failed
		for _, group := range slices.Sorted(maps.Keys(p.sizes)) {
			dead = append(dead, msg.Failed{Group: group, Ranks: slices.Collect(msg.Party{}.Each(p.sizes[group]))})
		}
		ps.lose(name, "a job that this one is connected to has ended without MPI_Comm_disconnect or MPI_Finalize", dead...)
	}
	ps.nodes.orderAll(msg.ForgetPeer{Job: name})
}

func (ps *peers) lose(name, cause string, dead ...msg.Failed) {
	switch {
	case ps.verdict.phase != running:
	case ps.spec.Node.FaultTolerant:
		ps.step.notify(cause + runsOnClause)
		for _, order := range dead {
			order.Job = name
			ps.nodes.orderAll(order)
		}
	default:
		ps.verdict.fail(failure{kind: misconduct, status: msg.StatusFailed, cause: cause})
	}
}
