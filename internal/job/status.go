package job

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/msg"
)

// Status says what the first group is doing. It leaves the name to the caller.
func (j *Job) Status() msg.JobStatus {
	status := msg.JobStatus{Missing: j.missingRanks()}
	g := j.groups[0]
	if g == nil {
		return status
	}
	status.Size = len(g.ranks)
	waits := map[int]bool{}
	for _, name := range slices.Sorted(maps.Keys(g.fences)) {
		f, barrier := g.fences[name], msg.BarrierStatus{Name: name}
		for number := range g.ranks {
			switch r := &g.ranks[number]; {
			case !f.Has(number) || r.mourned:
			case f.awaited[r.node] > 0:
				barrier.Awaited = append(barrier.Awaited, number)
			default:
				barrier.Waiting, waits[number] = append(barrier.Waiting, number), true
			}
		}
		status.Barriers = append(status.Barriers, barrier)
	}
	for number := range g.ranks {
		if r := &g.ranks[number]; r.node != nowhere {
			status.Ranks = append(status.Ranks, msg.RankStatus{Rank: number, Host: j.hostOf(g, number), PID: r.pid, State: r.describe(waits[number])})
		}
	}
	return status
}

func (r *rank) describe(waits bool) string {
	switch {
	case r.ended:
		return "exited"
	case waits:
		return "barrier"
	case r.state == finalized:
		return "finalized"
	case r.pid == 0 || r.held:
		return "starting"
	default:
		return "running"
	}
}
