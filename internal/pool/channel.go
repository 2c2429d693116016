package pool

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/overlay"
)

// A channel is the server's side of a job's way to one host.
//
// Invariant: it is among the channels of its host and of its member until its node is done or its agent is gone.
type channel struct {
	tree    *overlay.Tree
	member  *member
	number  int // as the job knows it
	host    *host
	id      overlay.JobID // as the agent knows it
	hasNode bool
	isOpen  bool // The job still listens.
}

// channelsInOrder returns a copy, since a channel may end meanwhile.
func (h *host) channelsInOrder() []*channel {
	return slices.SortedFunc(maps.Values(h.channels), func(a, b *channel) int { return int(a.id - b.id) })
}

func (c *channel) passDown(message any) {
	switch message.(type) {
	case msg.Abandon:
		c.abandon()
	case overlay.OpenNode:
		c.hasNode = true
		c.tree.Send(c.host.agent, c.id, message)
	case msg.Order:
		c.tree.Send(c.host.agent, c.id, message)
	}
}

func (c *channel) passUp(message any) {
	c.tell(message)
	if _, isDone := message.(msg.Done); isDone {
		c.remove()
	}
}

func (c *channel) tell(message any) {
	if c.isOpen {
		c.member.link.sendOn(c.number, message)
	}
}

func (c *channel) abandon() {
	if !c.hasNode {
		c.remove()
	} else if c.isOpen {
		c.isOpen = false
		c.tree.Send(c.host.agent, c.id, msg.Abandon{})
	}
}

func (c *channel) remove() {
	delete(c.host.channels, c.id)
	delete(c.member.channels, c.number)
	c.member.settle()
}
