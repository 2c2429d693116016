package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// A fence is the present round of a barrier. It exists from when some rank is known to wait in it.
type fence struct {
	msg.Barrier
	awaited map[int]int // by node that has yet to report: its members, less the mourned
	arrived []*share
	began   time.Time
	blobs   []byte
	failure string
}

func (j *Job) fence(node int, report msg.Fence) {
	g := j.groups[report.Index]
	if !g.knows(node, report.Barrier) {
		return
	}
	f, isNew := g.fenceOf(report.Barrier)
	if len(f.arrived) == 0 {
		f.began = j.now
	}
	for _, pair := range report.Puts {
		f.failure = cmp.Or(f.failure, msg.PutFailure(g.space.Set(pair)))
	}
	s := g.shareOn[node]
	s.seen, f.arrived, f.blobs = max(s.seen, report.Version), append(f.arrived, s), append(f.blobs, report.Blob...)
	delete(f.awaited, node)
	if !j.endIfFull(g, f) && isNew {
		j.failIfHopeless(g, f)
	}
}

func (j *Job) waiting(node int, report msg.Waiting) {
	if g := j.groups[report.Index]; g.knows(node, report.Barrier) {
		if f, isNew := g.fenceOf(report.Barrier); isNew {
			j.failIfHopeless(g, f)
		}
	}
}

// knows reports whether g is still there, and has that node and those members.
func (g *group) knows(node int, barrier msg.Barrier) bool {
	return g != nil && g.shareOn[node] != nil &&
		!slices.ContainsFunc(barrier.Members, func(number int) bool { return number < 0 || number >= len(g.ranks) })
}

// moveAwaited has the open fences wait for a rank on the node that it has joined with.
func (g *group) moveAwaited(number, node int) {
	for _, f := range g.fences {
		if f.Has(number) {
			f.awaited[node]++
			if f.awaited[nowhere]--; f.awaited[nowhere] == 0 {
				delete(f.awaited, nowhere)
			}
		}
	}
}

func (g *group) fenceOf(barrier msg.Barrier) (f *fence, isNew bool) {
	if f = g.fences[barrier.Name]; f != nil {
		return f, false
	}
	f = &fence{Barrier: barrier, awaited: map[int]int{}}
	if barrier.Members == nil { // by node and not by rank, since this is the usual barrier
		unseated := len(g.ranks)
		for _, s := range g.shares {
			if unseated -= len(s.ranks); len(s.ranks) > s.mourned {
				f.awaited[s.node] = len(s.ranks) - s.mourned
			}
		}
		if unseated > 0 {
			f.awaited[nowhere] = unseated
		}
	}
	for _, number := range barrier.Members {
		if r := &g.ranks[number]; !r.mourned {
			f.awaited[r.node]++
		}
	}
	g.fences[barrier.Name] = f
	return f, true
}

func (j *Job) endIfFull(g *group, f *fence) bool {
	if len(f.awaited) > 0 {
		return false
	}
	delete(g.fences, f.Name)
	delete(g.stalled, f.Name)
	g.notePassed(f, j.now)
	j.recordBarrier(g, f)
	changesSince := map[kvs.Version][]kvs.Pair{} // most nodes need the same
	for _, s := range f.arrived {
		changes, known := changesSince[s.sent]
		if !known {
			changes = g.space.Since(s.sent)
			changesSince[s.sent] = changes
		}
		j.order(s.node, msg.FenceDone{Group: g.Group, Barrier: f.Name, Changes: changes, Seen: s.seen, Blobs: f.blobs, Failure: f.failure})
		s.sent = g.space.Version()
	}
	return true
}

func (j *Job) failIfHopeless(g *group, f *fence) {
	if g.live == len(g.ranks) {
		return
	}
	for number := range f.Each(len(g.ranks)) {
		j.failIfAwaited(g, f, number)
	}
}

func (j *Job) failIfAwaited(g *group, f *fence, number int) {
	if r := &g.ranks[number]; r.ended && !r.mourned && f.awaited[r.node] > 0 && g.live > 0 {
		j.fail(j.deathOf(g, number, ", and a barrier waits for it"))
	}
}

// leaveBarriers notes that a rank will enter no more barriers.
func (j *Job) leaveBarriers(g *group, number int) {
	for _, f := range g.fences {
		if f.Has(number) {
			j.failIfAwaited(g, f, number)
		}
	}
	if !g.watched && g.live > 0 {
		g.watched = true
		for _, s := range g.shares {
			j.order(s.node, msg.WatchBarriers{Group: g.Group})
		}
	}
}

// bereave lets a group go on without a rank.
func (j *Job) bereave(g *group, number int) {
	r := &g.ranks[number]
	if r.mourned {
		return
	}
	r.mourned = true
	g.shareOn[r.node].mourned++
	for _, s := range g.shares {
		j.order(s.node, msg.Bereave{Proc: msg.Proc{Group: g.Group, Rank: number}})
	}
	for _, f := range g.fences {
		if !f.Has(number) {
			continue
		}
		if f.awaited[r.node]--; f.awaited[r.node] <= 0 {
			delete(f.awaited, r.node)
			j.endIfFull(g, f)
		}
	}
}
