package job

import (
	"fmt"
	"syscall"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A hold keeps track of the ranks that -hold has stopped before their first instruction, until SIGCONT lets them go.
type hold struct {
	spec        *spec.Job
	step        *step
	nodes       *nodeTable
	roster      *roster
	verdict     *verdict
	checkpoints *checkpoints

	ranks     []*rank
	announced int  // how many of them the user has been told how to release
	mayGo     bool // SIGCONT has come
}

func (h *hold) rankStarted(r *rank) {
	if !h.spec.Node.Hold {
		return
	}
	r.held = true
	h.ranks = append(h.ranks, r)
	h.checkpoints.pause()
	h.step.notify(r.String() + " is held")
}

// settle waits until no rank is starting, so that one SIGCONT lets them all go.
func (h *hold) settle() {
	hasNews := h.mayGo || h.announced < len(h.ranks)
	if !hasNews || h.isAnyStarting() {
		return
	}
	if h.mayGo {
		h.release()
		return
	}
	h.announced = len(h.ranks)
	if h.verdict.phase == running {
		h.step.notify(fmt.Sprintf("holding %s; to go on, run: kill -CONT %d", count(len(h.ranks), "rank"), h.spec.PID))
	}
}

func (h *hold) isAnyStarting() bool {
	for _, g := range h.roster.groups {
		if g.launching > 0 && h.verdict.phase == running {
			return true
		}
	}
	return false
}

func (h *hold) release() {
	h.nodes.orderAll(msg.Forward{Signal: syscall.SIGCONT})
	h.checkpoints.resume()
	for _, r := range h.ranks {
		r.held = false
		if !r.ended {
			r.since = h.step.now
		}
	}
	h.ranks, h.announced, h.mayGo = nil, 0, false
}
