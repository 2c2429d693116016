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
	last   msg.FenceDone // that carried anything
}

func carries(fence msg.FenceDone) bool { return len(fence.Changes) > 0 || len(fence.Blobs) > 0 }

func isSame[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// send puts a fence's changes and blobs on the link once, however many nodes beyond it get them.
func (t *trunk) send(node int, message any) {
	if !t.out.routed || t.out.node != node {
		t.out.routed, t.out.node = true, node
		t.Send(msg.Route{Node: node})
	}
	if fence, isFence := message.(msg.FenceDone); isFence && carries(fence) {
		if isSame(fence.Changes, t.out.last.Changes) && isSame(fence.Blobs, t.out.last.Blobs) {
			fence.Changes, fence.Blobs = nil, nil
			message = msg.SameChanges{FenceDone: fence}
		} else {
			t.out.last = fence
		}
	}
	if t.broadcast != nil {
		t.broadcast.Send(t.Link, message)
	} else {
		t.Send(message)
	}
}

// receive undoes send. It returns nil for a message that only concerns the trunk.
func (t *trunk) receive(received any) (node int, message any) {
	switch m := received.(type) {
	case msg.Route:
		t.in.node, received = m.Node, nil
	case msg.Ping:
		received = nil
	case msg.SameChanges:
		m.Changes, m.Blobs = t.in.last.Changes, t.in.last.Blobs
		received = m.FenceDone
	case msg.FenceDone:
		if carries(m) {
			t.in.last = m
		}
	}
	return t.in.node, received
}
