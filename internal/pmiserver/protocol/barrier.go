package protocol

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/msg"
)

// deadKey lists the ranks that have died, in that order. It is missing until one has, since MPICH takes no empty value.
const deadKey = "PMI_dead_processes"

// maxBarrierBytes bounds the names of a group's open barriers, each with barrierOverhead.
const (
	maxBarrierBytes = 64 << 20
	barrierOverhead = 512
)

// A barrier gathers its members on this node, so that the job hears once from the node and not once from each.
type barrier struct {
	msg.Barrier
	local    int               // members on this node, less those that have died
	arrived  map[int][]pending // by rank, a request for each round that has not been reported
	reported []pending         // the round that the job has yet to end
}

// enterBarrier takes "" for the plain barrier, or a name of the form WHO:TAG.
func (s *Session) enterBarrier(name string, reply reply) {
	p, ok := s.postpone(reply)
	if !ok {
		return
	}
	p.since = s.server.now()
	if g := s.group; g.Map == "" && strings.HasPrefix(name, "NODE") {
		g.unmapped = append(g.unmapped, func() { s.arrive(name, p) })
	} else {
		s.arrive(name, p)
	}
}

func (s *Session) arrive(name string, p pending) {
	g := s.group
	b, failure := g.barrierNamed(name, s.proc.Rank)
	if failure != "" || s.closed {
		p.finish(msg.Answer{Failure: failure})
		return
	}
	if g.barriers[b.Name] == nil {
		g.barriers[b.Name] = b
		g.barrierBytes += len(b.Name) + barrierOverhead
	}
	isFirst := len(b.arrived) == 0
	b.arrived[s.proc.Rank] = append(b.arrived[s.proc.Rank], p)
	if b.isReadyToReport() {
		s.server.reportFence(g, b)
	} else if isFirst {
		s.server.reportWaiting(g, b)
	}
}

// barrierNamed returns the open barrier of that name, or a new one that is not yet among the group's.
func (g *group) barrierNamed(name string, rank int) (b *barrier, failure string) {
	who, _, _ := strings.Cut(name, ":")
	if who == "NODE" { // each node has its own
		nodes, err := g.nodeMap()
		if err != nil {
			return nil, "invalid_node_map"
		}
		name += "@" + strconv.Itoa(nodes.Node(rank))
	}
	b = g.barriers[name]
	if b == nil {
		members, ok := g.membersOf(who, rank)
		if !ok {
			return nil, "invalid_group"
		} else if g.barrierBytes+len(name) > maxBarrierBytes {
			return nil, "too_many_open_barriers"
		}
		b = &barrier{Barrier: msg.Barrier{BarrierID: msg.BarrierID{Group: g.Group, Name: name}, Members: members}, arrived: map[int][]pending{}}
		if members == nil {
			members = g.Ranks
		}
		for _, member := range members {
			if _, isLocal := g.appnums[member]; isLocal && !g.deadRanks[member] {
				b.local++
			}
		}
	}
	if !b.Home().Has(rank) {
		return nil, "not_in_the_group"
	}
	return b, ""
}

func (g *group) membersOf(who string, caller int) (members []int, ok bool) {
	switch who {
	case "", "WORLD":
		return nil, true
	case "NODE":
		return g.nodes.Ranks(g.nodes.Node(caller)), true
	}
	for word := range strings.SplitSeq(who, ",") {
		rank, err := strconv.Atoi(word)
		if err != nil || rank < 0 || rank >= g.Size {
			return nil, false
		}
		members = append(members, rank)
	}
	slices.Sort(members)
	return slices.Compact(members), true
}

// leaveBarriers keeps even an empty barrier, and so counts it against the limit, since the job may have heard of it.
func (s *Session) leaveBarriers() {
	if s.blocked || s.tagged > 0 {
		for _, b := range s.group.barriers {
			delete(b.arrived, s.proc.Rank)
		}
	}
}

// isReadyToReport reports whether all members on this node have come, and the job has ended the last round.
func (b *barrier) isReadyToReport() bool {
	return len(b.arrived) > 0 && len(b.arrived) >= b.local && len(b.reported) == 0
}

func (s *Server) reportFence(g *group, b *barrier) {
	for rank, rounds := range b.arrived {
		b.reported = append(b.reported, rounds[0])
		b.arrived[rank] = rounds[1:]
		if len(rounds) == 1 {
			delete(b.arrived, rank)
		}
	}
	slices.SortFunc(b.reported, func(p, q pending) int { return p.session.proc.Rank - q.session.proc.Rank })
	s.report(msg.Fence{Barrier: b.Barrier, Puts: g.space.Since(g.fenced), Version: g.space.Version()})
	g.fenced = g.space.Version()
}

func (s *Server) reportWaiting(g *group, b *barrier) {
	if g.watched && len(b.arrived) > 0 && len(b.reported) == 0 {
		s.report(msg.Waiting{Barrier: b.Barrier})
	}
}

// FenceDone carries out the order of that name.
func (s *Server) FenceDone(order msg.FenceDone) {
	g := s.groups[order.Barrier.Group]
	if g == nil {
		return
	}
	g.space.Merge(order.Changes, order.Seen)
	g.snapshot.update(s.memory, order.Changes)
	b := g.barriers[order.Barrier.Name]
	if b == nil {
		return
	}
	for _, p := range b.reported {
		p.finish(msg.Answer{Failure: order.Failure})
	}
	clear(b.reported)
	b.reported = b.reported[:0]
	switch {
	case len(b.arrived) == 0 && b.Name != "": // The plain one is sure to be used again.
		delete(g.barriers, b.Name)
		g.barrierBytes -= len(b.Name) + barrierOverhead
	case b.isReadyToReport():
		s.reportFence(g, b)
	default:
		s.reportWaiting(g, b)
	}
}

// Reopen carries out the order of that name.
func (s *Server) Reopen(order msg.Reopen) {
	g := s.groups[order.Barrier.Group]
	if g == nil || g.barriers[order.Barrier.Name] == nil {
		return
	}
	b := g.barriers[order.Barrier.Name]
	for _, p := range b.reported {
		if rank := p.session.proc.Rank; !p.session.closed {
			b.arrived[rank] = slices.Insert(b.arrived[rank], 0, p)
		}
	}
	b.reported = nil
	if b.isReadyToReport() {
		s.reportFence(g, b)
	}
}

// Waits returns who is in which barrier.
func (s *Server) Waits() (waits []msg.Wait) {
	now := s.now()
	for _, g := range s.groups {
		for _, b := range g.barriers {
			waited := map[int]time.Duration{}
			for _, p := range b.reported {
				waited[p.session.proc.Rank] = now.Sub(p.since)
			}
			for rank, rounds := range b.arrived {
				if len(b.reported) == 0 {
					waited[rank] = now.Sub(rounds[0].since)
				}
			}
			if len(waited) > 0 {
				waits = append(waits, msg.Wait{Barrier: b.Barrier, Waited: waited})
			}
		}
	}
	return waits
}

// WatchBarriers carries out the order of that name.
func (s *Server) WatchBarriers(order msg.WatchBarriers) {
	if g := s.groups[order.Group]; g != nil {
		g.watched = true
		for _, b := range g.barriers {
			s.reportWaiting(g, b)
		}
	}
}

// RankDied carries out the order of that name.
func (s *Server) RankDied(order msg.RankDied) {
	g := s.groups[order.Group]
	if g == nil {
		return
	}
	g.facts[deadKey] = strings.TrimPrefix(g.facts[deadKey]+","+strconv.Itoa(order.Rank), ",")
	if _, isLocal := g.appnums[order.Rank]; !isLocal {
		return
	}
	g.deadRanks[order.Rank] = true
	for _, b := range g.barriers {
		if b.Home().Has(order.Rank) {
			b.local--
			if b.isReadyToReport() {
				s.reportFence(g, b)
			}
		}
	}
}
