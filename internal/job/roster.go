package job

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/msg"
)

// A group is the ranks that were started together, and share a key-value space and a barrier.
type group struct {
	index     int
	ranks     []rank
	shares    []*share // in the order of their first ranks' placing
	shareOn   map[*node]*share
	domains   map[string]*domain
	live      int
	isRetired bool

	// Other parts of the job keep these here.
	groupLaunch
	groupBarriers
	groupConduct
	journal *groupJournal // nil until a rank of package comm has joined under -restart rank
}

// A share is the ranks of a group on one node.
type share struct {
	number  int // its index in the group's shares
	node    *node
	ranks   []int
	turns   []int // see [msg.Launch]
	live    int
	dropped int

	isLaunching bool // Its node has yet to report that.
	spaceCopy
}

// A domain is the ranks of a group that share memory: a node of the node map. Several nodes of the job may serve it.
type domain struct {
	number int
	live   int
}

// A roster is an attempt's groups and their ranks.
//
// Invariant: every count of ranks, in the roster, a group, a share, a domain or a machine, agrees with the ranks
// themselves. That holds because all that is counted is altered only within change.
type roster struct {
	step   *step
	groups map[int]*group // by index, until they are retired

	live   int // ranks that have not ended
	absent int // those of them that something else starts, and that have not come
}

func newRoster(step *step) *roster { return &roster{step: step, groups: map[int]*group{}} }

// change is the one way to alter what is counted of a rank.
func (ro *roster) change(r *rank, alter func()) {
	ro.count(r, -1)
	alter()
	ro.count(r, +1)
}

// count adds a rank to each count that it belongs in, or takes it out.
func (ro *roster) count(r *rank, delta int) {
	if r.dropped {
		r.share.dropped += delta
	}
	if r.ended {
		return
	}
	ro.live += delta
	r.group.live += delta
	if r.absent {
		ro.absent += delta
	}
	if r.share != nil {
		r.share.live += delta
		r.share.node.machine.live += delta
	}
	if r.domain != nil {
		r.domain.live += delta
	}
}

// enrol makes a group of live ranks that have no node yet.
func (ro *roster) enrol(index, size int, absent bool) *group {
	g := &group{index: index, ranks: make([]rank, size), shareOn: map[*node]*share{}, domains: map[string]*domain{}}
	for number := range g.ranks {
		g.ranks[number] = rank{group: g, number: number, absent: absent, since: ro.step.now}
		ro.count(&g.ranks[number], +1)
	}
	ro.groups[index] = g
	return g
}

// place gives a rank its node, and its turn at that node's CPUs.
func (ro *roster) place(r *rank, n *node, turn int) {
	g := r.group
	s := g.shareOn[n]
	if s == nil {
		s = &share{node: n, number: len(g.shares)}
		g.shareOn[n] = s
		g.shares = append(g.shares, s)
	}
	s.ranks = append(s.ranks, r.number)
	s.turns = append(s.turns, turn)
	ro.change(r, func() { r.share = s })
}

// putInDomain gives a rank the domain of that name.
func (ro *roster) putInDomain(r *rank, name string) {
	domains := r.group.domains
	if domains[name] == nil {
		domains[name] = &domain{number: len(domains)}
	}
	ro.change(r, func() { r.domain = domains[name] })
}

// arrive notes that an absent rank has come.
func (ro *roster) arrive(r *rank) { ro.change(r, func() { r.absent = false }) }

// end does nothing to a rank that has ended.
func (ro *roster) end(r *rank) {
	if !r.ended {
		r.since = ro.step.now
		ro.change(r, func() { r.ended = true })
	}
}

// drop notes that the others go on without a rank.
func (ro *roster) drop(r *rank) { ro.change(r, func() { r.dropped = true }) }

// restart makes a rank that has ended live again, as a new process in the same place.
func (ro *roster) restart(r *rank) {
	ro.change(r, func() {
		*r = rank{group: r.group, number: r.number, share: r.share, domain: r.domain, start: r.start + 1, since: ro.step.now}
	})
}

// vacate returns the ranks of a share whose node is gone. Each is to be moved at once.
func (ro *roster) vacate(s *share) (numbers []int) {
	numbers, s.ranks, s.turns = s.ranks, nil, nil
	return numbers
}

// move makes a rank a new process on another node.
func (ro *roster) move(r *rank, n *node) {
	ro.restart(r)
	ro.place(r, n, n.machine.live)
}

// retire ends a group's ranks, and forgets it.
func (ro *roster) retire(g *group) {
	for number := range g.ranks {
		ro.end(&g.ranks[number])
	}
	g.isRetired = true
	delete(ro.groups, g.index)
}

// find returns nil for a rank that the job does not have, or that has no node yet. Nodes may name any.
func (ro *roster) find(proc msg.Proc) *rank {
	g := ro.groups[proc.Group]
	if g == nil || proc.Rank < 0 || proc.Rank >= len(g.ranks) || g.ranks[proc.Rank].share == nil {
		return nil
	}
	return &g.ranks[proc.Rank]
}

// present counts the live ranks that have come.
func (ro *roster) present() int { return ro.live - ro.absent }

// absentRanks lists those that have not come. Only the first group can have any.
func (ro *roster) absentRanks() (numbers []int) {
	if ro.absent == 0 {
		return nil
	}
	for _, r := range ro.groups[0].ranks {
		if r.absent {
			numbers = append(numbers, r.number)
		}
	}
	return numbers
}

// inOrder returns the groups, oldest first.
func (ro *roster) inOrder() []*group {
	return slices.SortedFunc(maps.Values(ro.groups), func(a, b *group) int { return a.index - b.index })
}

func (ro *roster) groupsOn(n *node) []*group {
	return slices.DeleteFunc(ro.inOrder(), func(g *group) bool { return g.shareOn[n] == nil })
}
