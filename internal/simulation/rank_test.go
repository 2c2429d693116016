package simulation

import (
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
)

// A rank is a process that takes the steps of its script, and then exits.
type rank struct {
	*node.Rank
	world   *world
	source  *source
	pid     int // its index among the world's ranks, from 1
	attempt int

	socket *socket
	stdout *pipe
	stdin  *inputPipe // is nil unless it reads stdin

	script    []func() // Each step calls proceed when it is done.
	wantReply string
	freezes   int
	postponed []func() // until it is thawed

	hasAgreed   bool
	hasHandlers bool
	isSaving    bool
	hasFinished bool
	isDead      bool

	wasResumedLate bool // The end of a Ctrl-Z was held up in a cut link, just ahead of that link's end.

	written, delivered int       // bytes of output
	blockedSince       time.Time // in a write; zero if it is not
}

func (w *world) newRank(s *source, of *node.Rank) *rank {
	r := &rank{Rank: of, world: w, source: s, pid: len(w.ranks) + 1, attempt: of.Group.Restarts, stdout: &pipe{process: s.process}}
	r.socket = &socket{process: s.process, replied: r.replied}
	if of.Proc.Group == 0 && w.what.Node.Stdin.Has(of.Proc.Rank) {
		r.stdin = &inputPipe{process: s.process}
	}
	w.note("%v starts on %s", r.Proc, r.host())
	w.rules.checkStart(r)
	w.ranks = append(w.ranks, r)
	r.script = r.newScript()
	r.proceed()
	return r
}

func (r *rank) host() string { return r.source.process.host }

// after is for all that the rank does by itself.
func (r *rank) after(longest time.Duration, do func()) {
	r.world.at(r.world.within(longest), func() { r.run(do) })
}

func (r *rank) run(do func()) {
	switch {
	case r.isDead:
	case r.freezes > 0:
		r.postponed = append(r.postponed, do)
	default:
		r.world.rules.checkRunning(r)
		do()
	}
}

func (r *rank) freeze(delta int) {
	r.freezes += delta
	postponed := r.postponed
	r.postponed = nil
	for _, do := range postponed {
		r.after(time.Millisecond, do)
	}
}

func (r *rank) proceed() {
	r.after(time.Millisecond, func() {
		switch {
		case r.isSaving:
		case len(r.script) == 0:
			r.hasFinished = true
			r.end(msg.Exited{})
		default:
			step := r.script[0]
			r.script = r.script[1:]
			step()
		}
	})
}

func (r *rank) replied(reply string) {
	if strings.Contains(reply, "barrier_out rc=-1") { // Its spawn has failed.
		r.end(msg.Exited{Code: 1})
		return
	}
	if !strings.Contains(reply, r.wantReply) {
		r.world.breaks(madeForItsAttempt, "%v got %q, and not %q", r.Proc, reply, r.wantReply)
	}
	r.proceed()
}

// signal is for what Muster sends.
func (r *rank) signal(signal syscall.Signal) {
	switch {
	case r.isDead, signal == syscall.SIGUSR1: // That is how it learns of another's death.
	case signal == checkpointSignal:
		r.world.rules.checkCheckpointSignal(r)
		if r.world.rules.isLastCheckpoint() {
			r.saveAndExit()
		}
	case signal == syscall.SIGTERM && r.hasHandlers && r.world.what.Recovery.CheckpointSignal == 0:
		r.saveAndExit()
	default:
		r.world.rules.checkKill(r, signal)
		r.die(signal)
	}
}

func (r *rank) saveAndExit() {
	if r.isSaving {
		return
	}
	r.isSaving = true
	takes := time.Millisecond
	if r.world.scenario.has(savesSlowly) {
		takes = saveTime
	}
	r.world.at(r.world.now.Add(takes), func() { r.run(func() { r.end(msg.Exited{Code: 3}) }) })
}

func (r *rank) die(signal syscall.Signal) { r.end(msg.Exited{Signal: signal}) }

func (r *rank) end(how msg.Exited) {
	if r.isDead {
		return
	}
	r.world.note("%v ends with %d", r.Proc, how.Status())
	r.isDead = true
	r.socket.hangUp()
	r.stdout.hangUp()
	if r.stdin != nil {
		r.stdin.hangUp()
	}
	r.source.reap(r, how)
}
