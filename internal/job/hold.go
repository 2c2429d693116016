package job

import (
	"fmt"
	"syscall"

	"github.com/muster/muster/internal/msg"
)

// holding is the ranks that wait for a debugger.
type holding struct {
	ranks     []*rank
	announced int
	mayGo     bool // SIGCONT has come
}

func (j *Job) noteHeld(g *group, number int) {
	if j.spec.Node.Hold {
		g.ranks[number].held, j.holding.ranks = true, append(j.holding.ranks, &g.ranks[number])
		j.notify(j.nameOf(g, number) + " is held")
	}
}

// mindHeld waits until no rank is starting, so that one SIGCONT lets them all go.
func (j *Job) mindHeld() {
	h := &j.holding
	if !h.mayGo && h.announced == len(h.ranks) {
		return
	}
	for _, g := range j.groups {
		if g.launching > 0 && j.phase == running {
			return
		}
	}
	if h.mayGo {
		j.orderAll(msg.Forward{Job: j.id, Signal: syscall.SIGCONT})
		j.scheduleCheckpoint()
		for _, r := range h.ranks {
			if r.held = false; !r.ended {
				r.since = j.now
			}
		}
		*h = holding{}
	} else if h.announced = len(h.ranks); j.phase == running {
		j.notify(fmt.Sprintf("holding %s; to go on, run: kill -CONT %d", count(len(h.ranks), "rank", "ranks"), j.spec.PID))
	}
}
