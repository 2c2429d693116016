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
	if g.fence.arrived++; g.fence.arrived == len(g.shares) {
		j.endFence(g)
	} else {
		j.markWaiting(g)
	}
}

func (j *Job) endFence(g *group) {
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
	if s.ended < 0 {
		s.ended = number
	}
	j.failIfAwaited(g, s)
	if !g.fence.watched && g.live > 0 {
		g.fence.watched = true
		for _, s := range g.shares {
			j.order(s.node, msg.WatchBarriers{Group: g.Group})
		}
	}
}

func (j *Job) failIfAwaited(g *group, s *share) {
	if g.fence.waiting && !s.fenced && s.ended >= 0 && g.live > 0 {
		exit := g.ranks[s.ended].exit
		j.fail(j.failureOf(g, s.ended, exit.failureStatus(), exit.String()+", and a barrier waits for it"))
	}
}
