package job

import (
	"container/list"
	"slices"
	"time"
)

// A doubt is what a failure waits for before it counts.
type doubt uint8

const (
	certain        doubt = iota
	awaitingExit         // a closed connection: the rank's status will say more
	awaitingSignal       // killed by a signal that may have been sent to mpiexec too
	awaitingGroup        // status 0 without finalize: no failure if the whole group ends so
)

// A failure is a candidate for the verdict. They queue in the order of their first signs.
type failure struct {
	group  *group // nil unless a rank is at fault
	rank   int
	status int
	cause  string

	othersRunOn bool
	isDeath     bool // the rank is gone, and the others could run on without it
	mayBeAbort  bool // of some of a world's ranks, which MPICH announces itself and carries out by exit
	isFault     bool // not the program's doing, so it counts even when the ranks are gone

	doubt doubt
	until time.Time // when the doubt ends
}

// suspects is the queue of failures. A rank has one place in it, that of its first sign. The zero value is empty.
type suspects struct {
	queue  list.List // of *failure
	byRank map[culprit]*list.Element
	fatal  int // failures that are certain, and will stop the job
}

type culprit struct {
	group *group
	rank  int
}

func (f *failure) isFatal() bool { return f.doubt == certain && !f.othersRunOn }

func (s *suspects) add(f failure) {
	if s.byRank == nil {
		s.byRank = map[culprit]*list.Element{}
	}
	who := culprit{f.group, f.rank}
	place := s.byRank[who]
	if place == nil {
		s.byRank[who] = s.queue.PushBack(&f)
	} else {
		earlier := place.Value.(*failure)
		if earlier.isFatal() {
			return
		}
		if earlier.doubt == awaitingGroup { // the missing finalize is the cause of whatever came of it
			f.cause = earlier.cause
		}
		*earlier = f
	}
	if f.isFatal() {
		s.fatal++
	}
}

func (s *suspects) anyFatal() bool { return s.fatal > 0 }

// first returns nil if there is none.
func (s *suspects) first() *failure {
	if s.queue.Len() == 0 {
		return nil
	}
	return s.queue.Front().Value.(*failure)
}

func (s *suspects) pop() failure {
	f := s.first()
	s.clear(f.group, f.rank, f.doubt)
	return *f
}

// clear takes a rank out of the queue if it is there with one of the doubts.
func (s *suspects) clear(g *group, rank int, doubts ...doubt) {
	who := culprit{g, rank}
	place := s.byRank[who]
	if place == nil || !slices.Contains(doubts, place.Value.(*failure).doubt) {
		return
	}
	if s.queue.Remove(place).(*failure).isFatal() {
		s.fatal--
	}
	delete(s.byRank, who)
}

func (s *suspects) clearGroup(g *group, doubts ...doubt) {
	for rank := range g.ranks {
		s.clear(g, rank, doubts...)
	}
}

// clearNode takes out the ranks of a node whose statuses are awaited.
func (s *suspects) clearNode(node int) {
	for who := range s.byRank {
		if who.group != nil && who.group.ranks[who.rank].node == node {
			s.clear(who.group, who.rank, awaitingExit)
		}
	}
}
