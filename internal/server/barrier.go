package server

import (
	"strconv"
	"strings"

	"github.com/muster/muster/internal/msg"
)

// deadKey lists the ranks that have died, in that order. It is missing until one has, since MPICH takes no empty value.
const deadKey = "PMI_dead_processes"

// A barrier gathers a node's ranks, so that the job hears once from the node and not once from each.
type barrier struct {
	members  int
	arrived  map[int]*Session // by rank, for the round that has not been reported
	reported []*Session       // the round that the job has yet to end
}

func (b *barrier) withdraw(s *Session) {
	if b.arrived[s.proc.Rank] == s {
		delete(b.arrived, s.proc.Rank)
	}
}

func (s *Session) enterBarrier() {
	s.blocked = true
	g := s.group
	g.barrier.arrived[s.proc.Rank] = s
	if !s.server.fenceIfFull(g) && len(g.barrier.arrived) == 1 {
		s.server.reportWaiting(g)
	}
}

func (s *Server) fenceIfFull(g *group) bool {
	b := &g.barrier
	if len(b.arrived) == 0 || len(b.arrived) < b.members || len(b.reported) > 0 {
		return false
	}
	for _, rank := range g.Ranks {
		if session := b.arrived[rank]; session != nil {
			b.reported = append(b.reported, session)
		}
	}
	clear(b.arrived)
	s.report(msg.Fence{Group: g.Group, Puts: g.space.Since(g.fenced), Version: g.space.Version()})
	g.fenced = g.space.Version()
	return true
}

func (s *Server) reportWaiting(g *group) {
	if g.watched && len(g.barrier.arrived) > 0 && len(g.barrier.reported) == 0 {
		s.report(msg.Waiting{Group: g.Group})
	}
}

// FenceDone carries out the order of that name.
func (s *Server) FenceDone(order msg.FenceDone) {
	g := s.groups[order.Group]
	if g == nil {
		return
	}
	g.space.Merge(order.Changes, order.Seen)
	for _, session := range g.barrier.reported {
		session.send(session.resultV1("barrier_out", order.Failure))
		session.unblock()
	}
	g.barrier.reported = g.barrier.reported[:0]
	if !s.fenceIfFull(g) { // ranks that connected anew may be in the next round already
		s.reportWaiting(g)
	}
}

// WatchBarriers carries out the order of that name.
func (s *Server) WatchBarriers(order msg.WatchBarriers) {
	if g := s.groups[order.Group]; g != nil {
		g.watched = true
		s.reportWaiting(g)
	}
}

// Bereave carries out the order of that name.
func (s *Server) Bereave(order msg.Bereave) {
	g := s.groups[order.Group]
	if g == nil {
		return
	}
	g.facts[deadKey] = strings.TrimPrefix(g.facts[deadKey]+","+strconv.Itoa(order.Rank), ",")
	if _, isLocal := g.appnums[order.Rank]; isLocal {
		g.barrier.members--
		s.fenceIfFull(g)
	}
}
