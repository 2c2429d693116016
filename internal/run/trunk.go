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

// A direction is the node that the last message one way was for, or from.
type direction struct {
	routed bool
	node   int
}

func agentTypes() link.Types {
	return link.NewTypes(append(msg.Messages(), msg.Route{}, msg.Setup{}, msg.Lost{}, msg.Logged{})...)
}

func (t *trunk) send(node int, message any) {
	if !t.out.routed || t.out.node != node {
		t.out.routed, t.out.node = true, node
		t.Send(msg.Route{Node: node})
	}
	if t.broadcast != nil {
		t.broadcast.Send(t.Link, message)
	} else {
		t.Send(message)
	}
}

// receive undoes send. It returns nil for a message that only concerns the trunk.
func (t *trunk) receive(received any) (node int, message any) {
	if route, isRoute := received.(msg.Route); isRoute {
		t.in.node, received = route.Node, nil
	}
	return t.in.node, received
}
