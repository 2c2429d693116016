package simulation

import (
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/pmiserver"
)

const (
	longestFork = 3 * time.Millisecond
	longestReap = 3 * time.Millisecond
)

// A source is a [node.Source] and a [node.Inspector] that stands for a keeper and its processes.
type source struct {
	node.NoInspector
	core    node.Core
	process *process
	pmi     *pmiserver.Service
	pmix    *helper
	notices lane // from the keeper to its node

	unreaped    []*rank
	unstarted   map[*node.Group]int
	isSuspended bool
	isEnding    bool
	hasEnded    bool
}

func (s *source) Prepare(_ *node.Group, done func(error)) {
	s.core.Tasks.InTurn(func() {}, func() { done(nil) })
}

func (s *source) Start(ranks []*node.Rank) error {
	w := s.process.world
	for _, r := range ranks {
		if r.Proc.Start == 0 {
			s.unstarted[r.Group]++
		}
		w.at(w.within(longestFork), func() { s.fork(r) })
	}
	return nil
}

func (s *source) fork(r *node.Rank) {
	if s.isEnding {
		return
	}
	forked := s.process.world.newRank(s, r)
	s.unreaped = append(s.unreaped, forked)
	if s.isSuspended {
		forked.freeze(+1)
	}
	s.notify(func() {
		process := node.Process{PID: forked.pid, Outputs: []node.Output{{Stream: msg.Stdout, End: forked.stdout}}}
		if forked.stdin != nil {
			process.Stdin = forked.stdin
		}
		s.core.Ranks.Started(r, process)
		if !r.Group.IsAbandoned() {
			forked.socket.attach(s.pmi.Connect(r, forked.socket))
		}
		if r.Proc.Start == 0 {
			s.unstarted[r.Group]--
			if s.unstarted[r.Group] == 0 {
				s.core.Ranks.Launched(r.Group)
			}
		}
	})
}

func (s *source) notify(do func()) {
	s.notices.send(longestLatency, func() { s.process.run(do) })
}

// reap is for a rank that has died. Its status is known some time after its connection has closed.
func (s *source) reap(dead *rank, how msg.Exited) {
	w := s.process.world
	w.at(w.within(longestReap), func() {
		s.unreaped = slices.DeleteFunc(slices.Clone(s.unreaped), func(r *rank) bool { return r == dead })
		s.notify(func() { s.core.Ranks.Exited(dead.Rank, how) })
		s.leaveIfEmpty()
	})
}

// find returns nil for a rank that has been reaped.
func (s *source) find(target *node.Rank) *rank {
	if at := slices.IndexFunc(s.unreaped, func(r *rank) bool { return r.Rank == target }); at >= 0 {
		return s.unreaped[at]
	}
	return nil
}

func (s *source) Signal(target *node.Rank, signal syscall.Signal) {
	if r := s.find(target); r != nil {
		r.signal(signal)
	}
}

func (s *source) Obey(order msg.Order) {
	forward, isForward := order.(msg.Forward)
	switch {
	case !isForward:
	case forward.Signal == syscall.SIGSTOP || forward.Signal == syscall.SIGCONT:
		s.suspend(forward.Signal == syscall.SIGSTOP)
	default:
		s.signalAll(forward.Signal)
	}
}

func (s *source) suspend(isSuspended bool) {
	if isSuspended == s.isSuspended {
		return
	}
	s.isSuspended = isSuspended
	for _, r := range s.unreaped {
		r.wasResumedLate = !isSuspended && r.attempt < r.world.rules.newest
		if isSuspended {
			r.freeze(+1)
		} else {
			r.freeze(-1)
		}
	}
}

func (s *source) End(how node.End) {
	s.isEnding = true
	s.signalAll(how.Signal)
	s.suspend(false) // The keeper lets all run, so that they can take the signal.
	s.leaveIfEmpty()
}

// orphan is for when the node's process has died, or its lease has run out.
func (s *source) orphan() { s.End(node.End{Signal: syscall.SIGKILL}) }

func (s *source) signalAll(signal syscall.Signal) {
	for _, r := range s.unreaped {
		r.signal(signal)
	}
}

func (s *source) leaveIfEmpty() {
	if s.isEnding && len(s.unreaped) == 0 && !s.hasEnded {
		s.hasEnded = true
		s.notify(func() { s.core.SourceEnded(node.Remains{}) })
	}
}

func (s *source) Catches(target *node.Rank, _ syscall.Signal) bool {
	r := s.find(target)
	return r != nil && r.hasHandlers
}

func (s *source) FindPort() msg.FreePort {
	w := s.process.world
	w.portHosts = append(w.portHosts, s.process.host)
	return msg.FreePort{Port: len(w.portHosts)}
}
