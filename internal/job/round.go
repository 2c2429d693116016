package job

import (
	"container/list"
	"iter"
	"slices"
	"time"

	"github.com/muster/muster/internal/msg"
)

// A round is one passing of a barrier. It exists from when some rank is known to wait in it.
type round struct {
	id      msg.BarrierID
	parties []party      // that of the barrier's own group first
	meeting *msg.Meeting // nil unless other jobs take part
	place   *list.Element

	// awaited counts the members that are not dropped, for each node that has yet to report. Ranks that have no node yet are under nil.
	awaited  map[*node]int
	arrivals []arrival
	began    time.Time // at the first arrival
	failure  string    // why a put was lost, if one was
}

// A party is a barrier's members in one group.
type party struct {
	msg.Party
	group *group
}

// An arrival is a node that has reported a round.
type arrival struct {
	node *node
	blob []byte
}

func newRound(id msg.BarrierID, parties []party) *round {
	rd := &round{id: id, parties: parties, awaited: map[*node]int{}}
	for _, p := range parties {
		if p.Members == nil {
			rd.awaitWholeGroup(p.group)
		}
		for _, number := range p.Members {
			rd.await(&p.group.ranks[number])
		}
	}
	return rd
}

// awaitWholeGroup goes by node and not by rank, since this is the usual barrier.
func (rd *round) awaitWholeGroup(g *group) {
	unplaced := len(g.ranks)
	for _, s := range g.shares {
		unplaced -= len(s.ranks)
		if len(s.ranks) > s.dropped {
			rd.awaited[s.node] += len(s.ranks) - s.dropped
		}
	}
	if unplaced > 0 {
		rd.awaited[nil] += unplaced
	}
}

func (rd *round) await(r *rank) {
	if !r.dropped {
		rd.awaited[r.node()]++
	}
}

// awaitOneFewer takes a member off a node's count.
func (rd *round) awaitOneFewer(n *node) {
	rd.awaited[n]--
	if rd.awaited[n] <= 0 {
		delete(rd.awaited, n)
	}
}

func (rd *round) isFull() bool { return len(rd.awaited) == 0 }

func (rd *round) has(r *rank) bool {
	return slices.ContainsFunc(rd.parties, func(p party) bool { return p.group == r.group && p.Has(r.number) })
}

// membersOn yields the members that are on a node.
func (rd *round) membersOn(n *node) iter.Seq[*rank] {
	return func(yield func(*rank) bool) {
		for _, p := range rd.parties {
			s := p.group.shareOn[n]
			if s == nil {
				continue
			}
			for _, number := range s.ranks {
				if p.Has(number) && !yield(&p.group.ranks[number]) {
					return
				}
			}
		}
	}
}

// isDeserted reports whether no rank is left in any group that takes part, so that nobody can be waiting.
func (rd *round) isDeserted() bool {
	return !slices.ContainsFunc(rd.parties, func(p party) bool { return p.group.live > 0 })
}

// waitsInVainFor reports whether a member has ended without having come.
func (rd *round) waitsInVainFor(member *rank) bool {
	return member.ended && !member.dropped && rd.awaited[member.node()] > 0 && !rd.isDeserted()
}

// spaceShareOn returns a node's share of the group whose key-value space the round carries. It is nil for a round of
// PMIx, which carries blobs instead.
func (rd *round) spaceShareOn(n *node) *share {
	if rd.id.Service != msg.PMI || len(rd.parties) > 1 {
		return nil
	}
	return rd.parties[0].group.shareOn[n]
}

// notePassed records when the members left the barrier, for -status. It does not go through the ranks for the usual barrier.
func (rd *round) notePassed(now time.Time) {
	for _, p := range rd.parties {
		if p.Members == nil {
			p.group.passedAt = now
		}
		for _, number := range p.Members {
			p.group.ranks[number].since = now
		}
	}
}
