package job

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
)

// A revival is a failed rank that is to start again by itself, while the others run on.
type revival struct {
	msg.Proc
	at time.Time
}

// mayRevive reports whether a rank that has ended, or seems to be ending, may yet come back.
func (j *Job) mayRevive(r *rank) bool {
	return j.spec.Node.RestartsRanks && j.hasRestartsLeft() && j.phase == running && !r.mourned &&
		(r.state == inited || r.exit.status() != 0)
}

// revives reports whether a failure has been dealt with by a restart of its rank.
func (j *Job) revives(f failure) bool {
	g := f.group
	if g == nil || (!f.isDeath && !f.othersRunOn) || j.groups[g.Index] != g {
		return false
	}
	r := &g.ranks[f.rank]
	if !r.ended || !j.mayRevive(r) || j.nodes[r.node].stage != active {
		return false
	}
	*r = rank{node: r.node, domain: r.domain, start: r.start + 1, since: j.now}
	g.live++
	j.live++
	g.shareOn[r.node].live++
	j.liveOn[j.nodes[r.node].machine]++
	r.domain.live++
	if g.neverInited != nil && g.neverInited.rank == f.rank {
		g.neverInited = nil
	}

	j.history.restarts++
	pause := pauseBefore(r.start)
	j.record(eventlog.Restart{Count: j.history.restarts, Rank: &f.rank, Group: &g.Index, Cause: f.cause})
	j.notify(f.cause + "; restarting it" + j.whenAndWhich(pause))
	next := revival{msg.Proc{Group: g.Group, Rank: f.rank, Start: r.start}, j.now.Add(pause)}
	at, _ := slices.BinarySearchFunc(j.revivals, next.at, func(r revival, at time.Time) int { return r.at.Compare(at) })
	j.revivals = slices.Insert(j.revivals, at, next)
	return true
}

func (j *Job) mindRevivals() {
	for j.phase == running && len(j.revivals) > 0 && j.isPast(j.revivals[0].at) {
		if _, r := j.find(j.revivals[0].Proc); r != nil {
			j.order(r.node, msg.Revive{Proc: j.revivals[0].Proc})
			j.scheduleCheckpoint() // or its signal could come before the new process catches it
		}
		j.revivals = j.revivals[1:]
	}
}

// reopenFences has the barriers that a dying rank was in wait for its successor, as a node does with those that it has
// not reported yet.
func (j *Job) reopenFences(g *group, number int) {
	r := &g.ranks[number]
	if !j.mayRevive(r) {
		return
	}
	s := g.shareOn[r.node]
	for _, f := range g.fences {
		if at := slices.Index(f.arrived, s); at >= 0 && f.Has(number) {
			f.arrived = slices.Delete(f.arrived, at, at+1)
			for _, member := range s.ranks {
				if f.Has(member) && !g.ranks[member].mourned {
					f.awaited[s.node]++
				}
			}
			j.order(s.node, msg.Reopen{Group: g.Group, Barrier: f.Name})
		}
	}
}
