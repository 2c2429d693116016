package pmiserver

import (
	"time"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/spec"
)

// MPICH 5.0 gives the shared memory of every session the same name. A rank that starts its next session while another
// has yet to leave the last finds the old memory, and all hang. It repeats init to do so, and there it is held back.

// reinitPatience bounds that, since MPI lets a rank start a session alone.
const reinitPatience = time.Second

// reinits are the repeated inits of a group's ranks that wait for those of the others on this node.
type reinits struct {
	core   node.Core
	group  *node.Group
	answer func(msg.Answer)

	held       []msg.Answer
	timer      loop.Timer
	hasGivenUp bool // The patience has run out once, so no rank waits again.
}

func (r *reinits) add(request msg.Request) {
	r.held = append(r.held, msg.Answer{Proc: request.Proc, ID: request.ID})
	switch {
	case r.group.MPI() == spec.NoMPI || r.hasGivenUp || len(r.held) == len(r.group.Ranks):
		r.release()
	case len(r.held) == 1:
		r.timer = r.core.Loop.After(reinitPatience, r.giveUp)
	}
}

func (r *reinits) giveUp() {
	r.core.Log.Debug("not all ranks start another session", "group", r.group.Group)
	r.hasGivenUp = true
	r.release()
}

func (r *reinits) release() {
	held := r.held
	r.held = nil
	r.timer.Stop()
	r.core.Loop.Defer(func() { // The protocol's server must not be called from its own report.
		for _, answer := range held {
			r.answer(answer)
		}
	})
}
