package job

import (
	"cmp"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// A fence is the present round of a group's barrier.
type fence struct {
	arrived int  // shares
	waiting bool // some rank is known to be in it
	failure string
	watched bool // the nodes report waiting ranks
}

func (j *Job) fence(node int, report msg.Fence) {
	g := j.groups[report.Index]
	if g == nil {
		return
	}
	for _, pair := range report.Puts {
		g.fence.failure = cmp.Or(g.fence.failure, msg.PutFailure(g.space.Set(pair)))
	}
	s := g.shareOn[node]
	s.fenced, s.seen = true, report.Version
	g.fence.arrived++
	if !j.endFenceIfFull(g) {
		j.markWaiting(g)
	}
}

func (j *Job) endFenceIfFull(g *group) bool {
	if g.fence.arrived == 0 || g.fence.arrived < len(g.shares)-g.deadShares {
		return false
	}
	changesSince := map[kvs.Version][]kvs.Pair{} // most nodes need the same
	for _, s := range g.shares {
		changes, known := changesSince[s.sent]
		if !known {
			changes = g.space.Since(s.sent)
			changesSince[s.sent] = changes
		}
		j.order(s.node, msg.FenceDone{Group: g.Group, Changes: changes, Seen: s.seen, Failure: g.fence.failure})
		s.sent, s.fenced = g.space.Version(), false
	}
	g.fence = fence{watched: g.fence.watched}
	return true
}

func (j *Job) waiting(report msg.Waiting) {
	if g := j.groups[report.Index]; g != nil {
		j.markWaiting(g)
	}
}

func (j *Job) markWaiting(g *group) {
	if g.fence.waiting {
		return
	}
	g.fence.waiting = true
	for _, s := range g.shares {
		j.failIfAwaited(g, s)
	}
}

// leaveBarriers notes that a rank will enter no more barriers.
func (j *Job) leaveBarriers(g *group, number int) {
	s := g.shareOn[g.ranks[number].node]
	s.ended = append(s.ended, number)
	j.failIfAwaited(g, s)
	if !g.fence.watched && g.live > 0 {
		g.fence.watched = true
		for _, s := range g.shares {
			j.order(s.node, msg.WatchBarriers{Group: g.Group})
		}
	}
}

func (j *Job) failIfAwaited(g *group, s *share) {
	for len(s.ended) > 0 && g.ranks[s.ended[0]].mourned {
		s.ended = s.ended[1:]
	}
	if g.fence.waiting && !s.fenced && len(s.ended) > 0 && g.live > 0 {
		j.fail(j.deathOf(g, s.ended[0], ", and a barrier waits for it"))
	}
}

// bereave lets a group go on without a rank.
func (j *Job) bereave(g *group, number int) {
	r := &g.ranks[number]
	if r.mourned {
		return
	}
	r.mourned = true
	for _, s := range g.shares {
		j.order(s.node, msg.Bereave{Proc: msg.Proc{Group: g.Group, Rank: number}})
	}
	s := g.shareOn[r.node]
	if s.mourned++; s.mourned == len(s.ranks) {
		if g.deadShares++; s.fenced {
			g.fence.arrived--
		}
		j.endFenceIfFull(g)
	}
	j.failIfAwaited(g, s)
}
