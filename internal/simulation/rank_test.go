package simulation

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
)

// A rank is a process that sends each request of its script when the last has had its reply, and then exits.
type rank struct {
	*node.Rank
	world  *world
	source *source
	pid    int
	socket *socket
	stdout *pipe

	script []exchange
	isDead bool
}

type exchange struct{ request, inReply string }

func (w *world) newRank(s *source, of *node.Rank) *rank {
	r := &rank{Rank: of, world: w, source: s, pid: 100 + len(w.ranks), stdout: &pipe{process: s.process}}
	r.socket = &socket{process: s.process, replied: r.replied}
	w.ranks = append(w.ranks, r)
	r.writeScript()
	r.proceed()
	return r
}

// writeScript goes on from the barrier that the others are at, as a program that is written for -restart rank does.
func (r *rank) writeScript() {
	w, g := r.world, r.Group
	r.script = []exchange{{"cmd=init pmi_version=1 pmi_subversion=1", "rc=0"}}
	for round := w.barriersPassed; round < w.rounds; round++ {
		key := fmt.Sprintf("kvsname=%s key=k%d-", g.Space, round)
		value := fmt.Sprintf("value=attempt%d", g.Restarts)
		r.script = append(r.script, exchange{fmt.Sprintf("cmd=put %s%d %s", key, r.Proc.Rank, value), "rc=0"}, exchange{"cmd=barrier_in", "barrier_out"})
		if !w.what.Survive { // Otherwise its neighbour need not have put its value.
			r.script = append(r.script, exchange{fmt.Sprintf("cmd=get %s%d", key, (r.Proc.Rank+1)%g.Size), value})
		}
	}
	r.script = append(r.script, exchange{"cmd=finalize", "finalize_ack"})
}

func (r *rank) proceed() {
	r.world.at(r.world.within(time.Millisecond), func() {
		switch {
		case r.isDead:
		case len(r.script) == 0:
			r.say("goodbye\n")
			r.end(msg.Exited{})
		default:
			r.socket.send(r.script[0].request + "\n")
		}
	})
}

func (r *rank) say(text string) {
	r.world.bytesWritten += len(text)
	r.stdout.write(text)
}

func (r *rank) replied(reply string) {
	if r.isDead {
		return
	}
	if want := r.script[0]; !strings.Contains(reply, want.inReply) {
		r.world.fail("%v sent %q and got %q", r.Proc, want.request, reply)
	}
	r.script = r.script[1:]
	r.proceed()
}

// signal kills the rank, unless the signal is the one by which it learns of another's death.
func (r *rank) signal(signal syscall.Signal) {
	if signal != syscall.SIGUSR1 {
		r.end(msg.Exited{Signal: signal})
	}
}

func (r *rank) end(how msg.Exited) {
	if r.isDead {
		return
	}
	r.isDead = true
	r.socket.hangUp()
	r.stdout.hangUp()
	r.source.reap(r, how)
}
