package job

import (
	"slices"

	"github.com/muster/muster/internal/msg"
)

// maxEarlyArrivals bounds the arrivals of other jobs that wait for this one's.
const maxEarlyArrivals = 1 << 12

// meetings ends the barriers that span jobs. Each job gathers its own members in a round, as for any barrier. It then
// writes to each of the others, and lets its members out when it has heard from them all.
//
// Invariant: each held round lacks the arrival of some job, and the name server will say so if that job is gone.
type meetings struct {
	nodes *nodeTable
	post  *post
	peers *peers

	held  []heldRound
	early []msg.Letter // arrivals, oldest first
}

// A heldRound has all of this job's members.
type heldRound struct {
	*round
	done msg.FenceDone
}

// hold takes a full round, and the order that would end it if it were this job's alone.
func (m *meetings) hold(rd *round, done msg.FenceDone) {
	m.held = append(m.held, heldRound{rd, done})
	if !m.post.isOpen {
		m.refuseAll()
		return
	}
	arrival := &msg.Arrival{Meeting: rd.meeting.Name, Blobs: done.Blobs}
	for _, p := range rd.parties {
		launch := p.group.launch
		arrival.Groups = append(arrival.Groups, msg.PeerGroup{Group: launch.Group, Size: launch.Size, Map: launch.Map, HostNames: launch.HostNames})
	}
	for _, peer := range rd.meeting.Peers {
		m.post.send(msg.Letter{To: peer, Arrival: arrival})
	}
	m.held = slices.DeleteFunc(m.held, m.passIfFull)
}

func (m *meetings) arrived(letter msg.Letter) {
	if len(m.early) < maxEarlyArrivals {
		m.early = append(m.early, letter)
		m.held = slices.DeleteFunc(m.held, m.passIfFull)
	}
}

// arrivalOf returns an index in early, or -1.
func (m *meetings) arrivalOf(peer string, meeting *msg.Meeting) int {
	return slices.IndexFunc(m.early, func(l msg.Letter) bool { return l.From == peer && l.Arrival.Meeting == meeting.Name })
}

func (m *meetings) passIfFull(h heldRound) (hasPassed bool) {
	if slices.ContainsFunc(h.meeting.Peers, func(peer string) bool { return m.arrivalOf(peer, h.meeting) < 0 }) {
		return false
	}
	for _, peer := range h.meeting.Peers {
		if at := m.arrivalOf(peer, h.meeting); at >= 0 {
			arrival := m.early[at].Arrival
			m.early = slices.Delete(m.early, at, at+1)
			h.done.Blobs = slices.Concat(h.done.Blobs, arrival.Blobs)
			m.peers.met(peer, arrival.Groups, h.round)
		}
	}
	m.end(h, h.done)
	return true
}

func (m *meetings) end(h heldRound, order msg.FenceDone) {
	for _, a := range h.arrivals {
		m.nodes.order(a.node, order)
	}
}

// peerGone ends with an error the rounds that wait for that job.
func (m *meetings) peerGone(peer string) {
	m.early = slices.DeleteFunc(m.early, func(l msg.Letter) bool { return l.From == peer })
	m.held = slices.DeleteFunc(m.held, func(h heldRound) bool {
		isHopeless := slices.Contains(h.meeting.Peers, peer)
		if isHopeless {
			m.end(h, msg.FenceDone{Barrier: h.id, Failure: msg.PeerGone})
		}
		return isHopeless
	})
}

// refuseAll is for when there is no name server.
func (m *meetings) refuseAll() {
	for _, h := range m.held {
		m.end(h, msg.FenceDone{Barrier: h.id, Failure: msg.NoNameServer})
	}
	m.held, m.early = nil, nil
}
