package run

import (
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// A trunk is a link that carries the messages of all the nodes beyond it.
type trunk struct {
	*link.Link
	out, in direction
}

// A direction is what both ends remember of the messages that have gone one way.
type direction struct {
	routed  bool
	node    int
	changes []kvs.Pair // of the last FenceDone
}

// send puts a fence's changes on the link once, however many nodes beyond it get them.
func (t *trunk) send(node int, message any) {
	if !t.out.routed || t.out.node != node {
		t.out.routed, t.out.node = true, node
		t.Send(msg.Route{Node: node})
	}
	if fence, isFence := message.(msg.FenceDone); isFence && len(fence.Changes) > 0 {
		if last := t.out.changes; len(last) == len(fence.Changes) && &last[0] == &fence.Changes[0] {
			fence.Changes = nil
			message = msg.SameChanges{FenceDone: fence}
		} else {
			t.out.changes = fence.Changes
		}
	}
	t.Send(message)
}

// receive undoes send. It returns nil for a message that only concerns the trunk.
func (t *trunk) receive(received any) (node int, message any) {
	switch m := received.(type) {
	case msg.Route:
		t.in.node, received = m.Node, nil
	case msg.Ping:
		received = nil
	case msg.SameChanges:
		m.Changes = t.in.changes
		received = m.FenceDone
	case msg.FenceDone:
		if len(m.Changes) > 0 {
			t.in.changes = m.Changes
		}
	}
	return t.in.node, received
}
