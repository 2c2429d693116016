package job

import (
	"container/list"
	"slices"
)

// suspects is the queue of failures that have not been acted on. The zero value is empty.
//
// Invariant: a rank has one place in the queue, that of its first sign, and so have all failures without a rank
// together. A later sign takes that place, unless the earlier one is grave. grave counts the failures that are.
type suspects struct {
	queue  list.List // of *failure
	byRank map[*rank]*list.Element
	grave  int
}

func (s *suspects) add(f failure) {
	if s.byRank == nil {
		s.byRank = map[*rank]*list.Element{}
	}
	if place := s.byRank[f.rank]; place == nil {
		s.byRank[f.rank] = s.queue.PushBack(&f)
	} else {
		earlier := place.Value.(*failure)
		if earlier.isGrave() {
			return
		}
		if earlier.doubt == awaitingGroup { // The missing finalize is the cause of whatever came of it.
			f.cause = earlier.cause
		}
		*earlier = f
	}
	if f.isGrave() {
		s.grave++
	}
}

// first returns nil if there is none.
func (s *suspects) first() *failure {
	if s.queue.Len() == 0 {
		return nil
	}
	return s.queue.Front().Value.(*failure)
}

// remove takes a rank out of the queue if it is there with one of the doubts.
func (s *suspects) remove(r *rank, doubts ...doubt) {
	place := s.byRank[r]
	if place == nil || !slices.Contains(doubts, place.Value.(*failure).doubt) {
		return
	}
	delete(s.byRank, r)
	removed := s.queue.Remove(place).(*failure)
	if removed.isGrave() {
		s.grave--
	}
}

func (s *suspects) removeGroup(g *group, doubts ...doubt) {
	for number := range g.ranks {
		s.remove(&g.ranks[number], doubts...)
	}
}

func (s *suspects) removeNode(n *node, doubts ...doubt) {
	for r := range s.byRank {
		if r != nil && r.node() == n {
			s.remove(r, doubts...)
		}
	}
}
