package overlay

import (
	"context"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/ioloop"
)

// A Conn is a link to another process. [link.Link] has the contract of its methods.
type Conn interface {
	Attach(handler link.Handler)
	Send(message any)
	Close()
	Abort()
	IsFlushed() bool
	WasHeard() bool
}

// A Connector starts agents.
type Connector interface {
	// Connect calls done on the loop, once for each host, with a Conn that is not attached. Cancelling ctx gives up the starts
	// that are not done.
	Connect(ctx context.Context, hosts []spec.Host, done func(index int, conn Conn, err error))
}

// A linkConn is a real link.
type linkConn struct {
	*link.Link
	loop      *ioloop.Loop
	types     link.Types
	broadcast *link.Broadcast // shared with the links beside it
	closed    func()          // is called when it has
}

func (c linkConn) Attach(handler link.Handler) {
	c.Link.Attach(c.loop, c.types, closingHandler{handler, c.closed})
}

func (c linkConn) Send(message any) { c.broadcast.Send(c.Link, message) }

type closingHandler struct {
	link.Handler
	closed func()
}

func (h closingHandler) Closed(err error) {
	h.closed()
	h.Handler.Closed(err)
}

// A routedConn carries the messages of all the agents and nodes beyond it. It sends an [Address] only when that changes.
type routedConn struct {
	Conn
	sendingTo     Address
	receivingFrom Address
}

func (c *routedConn) send(address Address, message any) {
	if address != c.sendingTo {
		c.sendingTo = address
		c.Send(address)
	}
	c.Send(message)
}

// receive undoes send. The message is nil if all that has come is an address.
func (c *routedConn) receive(received any) (address Address, message any) {
	if next, isAddress := received.(Address); isAddress {
		c.receivingFrom = next
		return next, nil
	}
	return c.receivingFrom, received
}
