package node

import (
	"cmp"
	"container/list"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/wire"
)

const (
	// spareCallers is how many connections may be unidentified beyond one for each rank that has none.
	spareCallers = 16
	maxGreeting  = 1 << 10
)

var loopback = [4]byte{127, 0, 0, 1}

// A port serves PMI on loopback to the job's own user, who must show a rank's ticket.
type port struct {
	node      *Node
	address   string
	socket    int
	watch     *ioloop.Watch
	tickets   map[int]*rank
	callers   list.List // of *caller that are unidentified, oldest first
	connected int       // callers that are identified
}

func (n *Node) listen() (*port, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	n.descriptors.take(1)
	p := &port{node: n, socket: socket, tickets: map[int]*rank{}}
	if err := p.open(); err != nil {
		_ = unix.Close(socket)
		return nil, fmt.Errorf("cannot listen on loopback: %w", err)
	}
	return p, nil
}

func (p *port) open() error {
	if err := unix.SetsockoptInt(p.socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1); err != nil { // connections inherit it
		return err
	}
	if err := unix.Bind(p.socket, &unix.SockaddrInet4{Addr: loopback}); err != nil {
		return err
	}
	if err := unix.Listen(p.socket, 1<<16); err != nil { // Linux lowers it to net.core.somaxconn
		return err
	}
	bound, err := unix.Getsockname(p.socket)
	if err != nil {
		return err
	}
	p.address = fmt.Sprintf("127.0.0.1:%d", bound.(*unix.SockaddrInet4).Port)
	p.watch, err = p.node.Loop.Watch(p.socket, ioloop.Readable, p.accept)
	return err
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
	socket, _, err := unix.Accept4(p.socket, unix.SOCK_CLOEXEC)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ECONNABORTED) {
		return
	} else if err != nil {
		p.fail(err)
		return
	}
	uid, err := trust.PeerUID(socket)
	c := &caller{port: p}
	if err == nil && uid == os.Geteuid() {
		c.conn, err = p.node.Loop.Conn(socket, c)
	}
	if err != nil && !errors.Is(err, trust.ErrUnknownPeer) { // it may be a rank, which must not be blamed for that
		p.fail(err)
	}
	if c.conn == nil {
		p.node.log.Debug("refused a connection", "uid", uid, "error", err)
		_ = unix.Close(socket)
		return
	}
	c.place = p.callers.PushBack(c)
	if p.callers.Len() > len(p.tickets)-p.connected+spareCallers {
		p.callers.Front().Value.(*caller).reject()
	}
}

func (p *port) fail(err error) {
	p.watch.Close()
	cause := err.Error()
	if limit := p.node.limitBehind(err); limit != "" {
		cause = "reached " + limit
	}
	p.node.report(msg.Broken{Job: p.node.job, Cause: "cannot take a rank's connection: " + cause})
}

// A caller is a connection to the port. Once it has shown a ticket, it only passes things on to its rank.
type caller struct {
	port    *port
	conn    *ioloop.Conn
	place   *list.Element
	decoder wire.Decoder
	rank    *rank
}

func (c *caller) Received(data []byte) int {
	if c.rank != nil {
		return c.rank.Received(data)
	}
	greeting, length, _ := c.decoder.Decode(data[:min(len(data), maxGreeting)])
	if greeting == nil && len(data) < maxGreeting {
		return 0
	}
	if greeting != nil && string(greeting.Cmd) == "init" && !c.decoder.Frames { // PMI-2 shows its ticket only in the next
		if version, _ := greeting.Int("pmi_version"); version == 2 {
			c.decoder.Frames = true
			c.conn.Write(server.AcceptV2(nil).End())
			return length
		}
	}
	r := c.port.holderOf(greeting)
	if r == nil || r.conn != nil {
		c.reject()
		return len(data)
	}
	c.port.callers.Remove(c.place)
	c.port.connected++
	c.rank = r
	if r.connect(c.conn); c.decoder.Frames {
		r.session.AllowFrames()
	}
	return r.Received(data)
}

// holderOf returns the rank whose ticket is in a greeting, or nil.
func (p *port) holderOf(greeting *wire.Message) *rank {
	ticket := func(field string) *rank {
		number, _ := greeting.Int(field)
		return p.tickets[number]
	}
	switch {
	case greeting == nil:
	case string(greeting.Cmd) == "initack" && !greeting.Framed:
		return ticket("pmiid")
	case string(greeting.Cmd) == "fullinit" && greeting.Framed: // as MPICH's client and Slurm's have it
		return cmp.Or(ticket("pmirank"), ticket("srcid"))
	}
	return nil
}

func (c *caller) Closed(err error) {
	if c.rank != nil {
		c.rank.Closed(err)
	} else {
		c.reject()
	}
}

func (c *caller) reject() {
	c.port.callers.Remove(c.place)
	c.conn.Close()
}
