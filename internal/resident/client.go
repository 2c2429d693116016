package resident

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/ioloop"
)

// maxName bounds the names that a client can make the server keep: of spaces, barriers and awaited keys.
const maxName = 1 << 10

// A client is the server's end of a connection that has been let in. Its first message decides what it is for.
type client struct {
	server  *Server
	link    *link.Link
	address string

	requestTimer *ioloop.Timer // requestTimer runs until the first message.
	session      link.Handler  // session takes the later messages of a node, or of a job that keeps names here.
	leave        func()        // leave ends the client's wait. It is nil unless the client waits.
}

// Received is part of [link.Handler].
func (c *client) Received(message any) {
	switch {
	case c.session != nil:
		c.session.Received(message)
	case c.leave != nil:
		c.refuse("a second request came on one connection")
	default:
		c.requestTimer.Stop()
		c.requestTimer = nil
		c.begin(message)
	}
}

func (c *client) begin(message any) {
	s := c.server
	switch request := message.(type) {
	case Join:
		c.session = s.jobs.join(c.link, request)
	case UseNames:
		c.session = s.newPublisher(c.link)
	case Put:
		s.spaces.put(c, request)
	case Get:
		s.spaces.get(c, request)
	case Delete:
		s.spaces.delete(request)
		c.reply(Result{})
	case List:
		c.reply(s.spaces.list(request.Space))
	case Arrive:
		s.barriers.arrive(c, request)
	case Survey:
		c.leave = func() {} // It waits, and nothing keeps track of it.
		s.status(func(status ServerStatus) { c.reply(status) })
	default:
		c.refuse(fmt.Sprintf("%T is no request", message))
	}
}

// Closed is part of [link.Handler].
func (c *client) Closed(err error) {
	c.requestTimer.Stop()
	c.stopWaiting()
	if c.session != nil {
		c.session.Closed(err)
	}
	delete(c.server.clients, c)
	c.server.stopIfNoClientIsLeft()
}

func (c *client) reply(message any) {
	c.stopWaiting()
	c.link.Send(message)
	c.link.Close()
}

func (c *client) refuse(cause string) { c.reply(tcplink.Refused{Cause: cause}) }

// refuseLong refuses a request if the name in it is past the limit, and reports whether it has.
func (c *client) refuseLong(what, name string) bool {
	if len(name) > maxName {
		c.refuse(what + " is longer than the limit of 1 KiB")
	}
	return len(name) > maxName
}

func (c *client) stopWaiting() {
	if leave := c.leave; leave != nil {
		c.leave = nil
		leave()
	}
}

// waiters are clients that wait for the same thing.
type waiters map[*client]struct{}

// add keeps a client until it is answered or gone, and calls onEmpty if it was the last.
func (w waiters) add(c *client, onEmpty func()) {
	w[c] = struct{}{}
	c.leave = func() {
		delete(w, c)
		if len(w) == 0 {
			onEmpty()
		}
	}
}

func (w waiters) release(result Result) {
	for c := range w {
		c.reply(result)
	}
}

func (w waiters) addresses() []string {
	var addresses []string
	for c := range w {
		addresses = append(addresses, c.address)
	}
	slices.Sort(addresses)
	return addresses
}
