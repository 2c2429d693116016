package job

import (
	"fmt"
	"syscall"

	"github.com/muster/muster/internal/msg"
)

// holding is the ranks that wait for a debugger.
type holding struct {
	count     int
	announced int
	mayGo     bool // SIGCONT has come
}

func (j *Job) noteHeld(g *group, number int) {
	if j.spec.Node.Hold {
		j.holding.count++
		j.notify(j.nameOf(g, number) + " is held")
	}
}

// mindHeld waits until no rank is starting, so that one SIGCONT lets them all go.
func (j *Job) mindHeld() {
	h := &j.holding
	if !h.mayGo && h.announced == h.count {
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
		*h = holding{}
	} else if h.announced = h.count; j.phase == running {
		j.notify(fmt.Sprintf("holding %s; to go on, run: kill -CONT %d", count(h.count, "rank", "ranks"), j.spec.PID))
	}
}
