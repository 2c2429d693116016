package node

import (
	"container/list"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
)

const (
	// spareCallers is how many connections may be unidentified beyond one for each rank that has none.
	spareCallers = 16
)

// A port serves PMI to callers that show a rank's ticket. Unless it is public, they must be the job's own user too.
type port struct {
	node      *Node
	address   string
	socket    int
	watch     *ioloop.Watch
	tickets   map[int]*rank
	callers   list.List // of *caller that are unidentified, oldest first
	spare     int       // see spareCallers
	public    *spec.Standalone
	connected int // callers that are identified
}

func (n *Node) listen() (*port, error) {
	socket, address, err := sys.ListenOnLoopback()
	if err != nil {
		return nil, fmt.Errorf("cannot listen on loopback: %w", err)
	}
	p := &port{node: n, address: address.String(), socket: socket, tickets: map[int]*rank{}, spare: spareCallers}
	if p.watch, err = n.IO.Watch(socket, ioloop.Readable, p.accept); err != nil {
		return nil, errors.Join(err, unix.Close(socket))
	}
	n.descriptors.take(1)
	return p, nil
}

func (p *port) close() {
	p.watch.Close()
	for p.callers.Len() > 0 {
		p.callers.Front().Value.(*caller).reject()
	}
}

// admit returns a new ticket for r.
func (p *port) admit(r *rank) int {
	for r.ticket == 0 || p.tickets[r.ticket] != nil {
		r.ticket = trust.NewTicket()
	}
	p.tickets[r.ticket] = r
	return r.ticket
}

func (p *port) revoke(r *rank) {
	delete(p.tickets, r.ticket)
	r.ticket = 0
}

func (p *port) accept(ioloop.Events) {
	socket, from, err := sys.Accept(p.socket)
	if err != nil {
		if p.node.limitBehind(err) != "" && !errors.Is(err, unix.EAGAIN) { // any other is that connection's own fault
			p.fail(err)
		}
		return
	}
	c, welcome := &caller{port: p, socket: socket, from: from}, p.public != nil
	if !welcome {
		welcome, err = c.isOwner()
	}
	if welcome {
		c.conn, err = p.node.IO.Conn(socket, c)
	}
	if err != nil { // it may be a rank, which must not be blamed for that
		p.fail(err)
	}
	if c.conn == nil {
		p.node.log.Debug("refused a connection")
		_ = unix.Close(socket)
		return
	}
	c.place = p.callers.PushBack(c)
	if p.public != nil {
		c.deadline = p.node.IO.After(greetingTime, c.reject)
	}
	if p.callers.Len() > len(p.tickets)-p.connected+p.spare {
		p.callers.Front().Value.(*caller).reject()
	}
}

func (p *port) fail(err error) {
	p.watch.Close()
	cause := err.Error()
	if limit := p.node.limitBehind(err); limit != "" {
		cause = "reached " + limit
	}
	p.node.report(msg.Broken{Cause: "cannot take a rank's connection: " + cause})
}
