package run

import (
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
)

// A trunk is a link that carries the messages of all the nodes beyond it.
type trunk struct {
	*link.Link
	broadcast *link.Broadcast // that it shares with the trunks beside it; nil if it has none
	out, in   direction
}

// A direction is what both ends remember of the messages that have gone one way.
type direction struct {
	routed bool
	node   int
	fence  msg.FenceDone // the last that carried anything
	launch msg.Launch    // the last
}

func carries(fence msg.FenceDone) bool { return len(fence.Changes) > 0 || len(fence.Blobs) > 0 }

func isSame[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// send puts what a launch or a fence has for every node on the link once, however many nodes lie beyond it.
func (t *trunk) send(node int, message any) {
	if !t.out.routed || t.out.node != node {
		t.out.routed, t.out.node = true, node
		t.Send(msg.Route{Node: node})
	}
	message = t.out.abridge(message)
	if t.broadcast != nil {
		t.broadcast.Send(t.Link, message)
	} else {
		t.Send(message)
	}
}

func (d *direction) abridge(message any) any {
	switch m := message.(type) {
	case msg.FenceDone:
		if carries(m) && isSame(m.Changes, d.fence.Changes) && isSame(m.Blobs, d.fence.Blobs) {
			m.Changes, m.Blobs = nil, nil
			return msg.SameChanges{FenceDone: m}
		} else if carries(m) {
			d.fence = m
		}
	case msg.Launch:
		last := d.launch
		isSameMap := m.Map == last.Map && m.HostNames == last.HostNames
		if isSameMap && isSame(m.Apps, last.Apps) && isSame(m.Facts, last.Facts) && isSame(m.Preput, last.Preput) {
			m.Apps, m.Map, m.HostNames, m.Facts, m.Preput = nil, "", "", nil, nil
			return msg.SameLaunch{Launch: m}
		}
		d.launch = m
	}
	return message
}

// receive undoes send. It returns nil for a message that only concerns the trunk.
func (t *trunk) receive(received any) (node int, message any) {
	switch m := received.(type) {
	case msg.Route:
		t.in.node, received = m.Node, nil
	case msg.Ping:
		received = nil
	case msg.SameChanges:
		m.Changes, m.Blobs = t.in.fence.Changes, t.in.fence.Blobs
		received = m.FenceDone
	case msg.SameLaunch:
		last := t.in.launch
		m.Apps, m.Map, m.HostNames, m.Facts, m.Preput = last.Apps, last.Map, last.HostNames, last.Facts, last.Preput
		received = m.Launch
	case msg.Launch:
		t.in.launch = m
	case msg.FenceDone:
		if carries(m) {
			t.in.fence = m
		}
	}
	return t.in.node, received
}
