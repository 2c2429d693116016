package node

import (
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/ioloop"
)

// MPICH 5.0 gives the shared memory of every session the same name. A rank that starts its next session while another
// has yet to leave the last finds the old memory, and all hang. It repeats init to do so, and there it is held back.

// reinitPatience bounds that, since MPI lets a rank start a session alone.
const reinitPatience = time.Second

// reinits are the repeated inits of a group's ranks that wait for those of the others on this node.
type reinits struct {
	held  []msg.Answer
	timer *ioloop.Timer
	apart bool // the patience has run out once, and none waits again
}

func (n *Node) gatherReinit(request msg.Request) {
	g := n.groups[request.Group]
	r := &g.reinits
	release := func() {
		held := r.held
		r.timer.Stop()
		r.held = nil
		n.IO.Defer(func() {
			for _, answer := range held {
				n.server.Answer(answer)
			}
		})
	}
	r.held = append(r.held, msg.Answer{Proc: request.Proc, ID: request.ID})
	if g.mpi == spec.NoMPI || r.apart || len(r.held) == len(g.Ranks) {
		release()
	} else if len(r.held) == 1 {
		r.timer = n.IO.After(reinitPatience, func() {
			n.log.Debug("not all ranks start another session", "group", g.Group)
			r.apart = true
			release()
		})
	}
}
