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

// A source is a [node.Source] that stands for a keeper and its processes.
type source struct {
	core    node.Core
	process *process
	pmi     *pmiserver.Service
	notices lane // from the keeper to its node

	unreaped  []*rank
	unstarted map[*node.Group]int
	isEnding  bool
	hasEnded  bool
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
	s.notify(func() {
		s.core.Ranks.Started(r, node.Process{PID: forked.pid, Outputs: []node.Output{{Stream: msg.Stdout, End: forked.stdout}}})
		forked.socket.attach(s.pmi.Connect(r, forked.socket))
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

func (s *source) Signal(target *node.Rank, signal syscall.Signal) {
	for _, r := range s.unreaped {
		if r.Rank == target {
			r.signal(signal)
		}
	}
}

func (s *source) Obey(order msg.Order) {
	if forward, isForward := order.(msg.Forward); isForward {
		s.signalAll(forward.Signal)
	}
}

func (s *source) End(how node.End) {
	s.isEnding = true
	s.signalAll(how.Signal)
	s.leaveIfEmpty()
}

// orphan is for when the node's process has died.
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
