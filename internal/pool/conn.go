package pool

import (
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/overlay"
)

// A conn is the job's side of a channel. It is an [overlay.Conn], and acts as the link to a dedicated agent would.
type conn struct {
	session *Session
	channel int
	handler link.Handler

	start   overlay.StartAgent
	address overlay.Address // of its node, once it has one
	isEnded bool
}

func (c *conn) Attach(handler link.Handler) { c.handler = handler }

func (c *conn) Send(message any) {
	if c.isEnded {
		return
	}
	switch m := message.(type) {
	case link.Ping:
		return
	case overlay.Address:
		if c.address.Job == 0 {
			c.address = m
		}
		return
	case overlay.StartAgent:
		c.start, message = m, Reach{Host: m.Host.Name, IsLocalStep: m.IsLocalStep}
	case overlay.OpenNode:
		m.Options.Limits, m.Log = c.start.Host.Limits, c.start.Log
		message = m
	}
	c.session.link.sendOn(c.channel, message)
}

func (c *conn) received(message any) {
	if lost, isLost := message.(overlay.AgentLost); isLost {
		c.end(lost)
		return
	}
	c.handler.Received(c.address)
	c.handler.Received(message)
	if _, isDone := message.(msg.Done); isDone {
		c.handler.Received(overlay.Leaving{})
		c.end(nil)
	}
}

// Close leaves the rest to the loop, as that of a link does.
func (c *conn) Close() { c.session.loop.Defer(c.Abort) }

func (c *conn) Abort() {
	c.Send(msg.Abandon{})
	c.end(nil)
}

func (c *conn) end(err error) {
	if !c.isEnded {
		c.isEnded = true
		delete(c.session.conns, c.channel)
		c.handler.Closed(err)
	}
}

func (c *conn) IsFlushed() bool { return c.session.link.IsFlushed() }

// WasHeard is always true, since the pool watches the host.
func (c *conn) WasHeard() bool { return true }
