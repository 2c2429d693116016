package pmiserver

import (
	"cmp"
	"container/list"
	"errors"
	"net/netip"
	"os"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/pmiserver/protocol"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/wire"
)

// maxGreeting is how many bytes a caller may send before its ticket is whole.
const maxGreeting = 1 << 10

// A Caller is a socket that a port has accepted. Once it has shown a ticket, it only passes things on to its rank's connection.
type Caller struct {
	port   *Port
	socket int
	from   netip.Addr
	conn   *ioloop.Conn

	// These are for the time before it has shown a ticket.
	decoder  wire.Decoder
	isFramed bool // Its greeting is a frame of PMI-2.
	deadline loop.Timer
	place    *list.Element // among the port's strangers

	connection *Connection
}

// Received is part of [ioloop.Handler].
func (c *Caller) Received(data []byte) int {
	if c.connection != nil {
		return c.connection.Received(data)
	}
	greeting, length, _ := c.decoder.Decode(data[:min(len(data), maxGreeting)])
	switch {
	case greeting == nil && len(data) < maxGreeting:
		return 0
	case greeting == nil:
		c.reject()
		return len(data)
	case isInitOfV2(greeting) && !c.decoder.Frames: // PMI-2 shows its ticket only in the next request.
		c.decoder.Frames = true
		c.conn.Write(protocol.AcceptV2(nil).End())
		return length
	}
	c.isFramed = greeting.Framed
	r := c.rankOf(greeting)
	switch {
	case r == nil:
	case c.port.service.connections[r] != nil:
		c.port.config.Policy.Taken(c, r)
	default:
		c.connect(r)
		return c.connection.Received(data)
	}
	c.reject()
	return len(data)
}

func isInitOfV2(greeting *wire.Message) bool {
	version, _ := greeting.Int("pmi_version")
	return string(greeting.Cmd) == "init" && version == 2
}

// rankOf returns the rank that a greeting has a right to, or nil.
func (c *Caller) rankOf(greeting *wire.Message) *node.Rank {
	named := func(field string) *node.Rank {
		id, isGiven := greeting.Int(field)
		if r := c.port.ranks[id]; r != nil || !isGiven {
			return r
		}
		return c.port.config.Policy.RankWithoutTicket(c, id)
	}
	switch {
	case string(greeting.Cmd) == "initack" && !greeting.Framed:
		return named("pmiid")
	case string(greeting.Cmd) == "fullinit" && greeting.Framed: // Slurm's client uses the one field, and MPICH's the other.
		return cmp.Or(named("srcid"), named("pmirank"))
	}
	return nil
}

func (c *Caller) connect(r *node.Rank) {
	p := c.port
	c.deadline.Stop()
	p.strangers.Remove(c.place)
	p.connected++
	c.connection = p.service.Connect(r, c.conn)
	c.connection.closed = func() { p.connected-- }
	if c.decoder.Frames {
		c.connection.session.AllowFrames()
	}
	p.config.Policy.Connected(c, r)
}

// OwesReplies is part of [ioloop.Replier].
func (c *Caller) OwesReplies(isPeerSure bool) bool {
	return c.connection != nil && c.connection.OwesReplies(isPeerSure)
}

// Closed is part of [ioloop.Handler].
func (c *Caller) Closed(error) {
	if c.connection == nil {
		c.reject()
		return
	}
	c.connection.Close()
	c.port.config.Policy.HungUp(c.connection.rank)
}

func (c *Caller) reject() {
	c.deadline.Stop()
	c.port.strangers.Remove(c.place)
	c.conn.Close()
}

// Refuse answers the caller's greeting with an error. The cause must be one word.
func (c *Caller) Refuse(cause string) {
	reply, field := wire.Line(nil, "initack"), "msg"
	if c.isFramed {
		reply, field = wire.Frame(nil, "fullinit-response"), "errmsg"
	}
	c.conn.Write(reply.Int("rc", -1).Text(field, cause).End())
}

// Address returns where the caller is.
func (c *Caller) Address() netip.Addr { return c.from }

// IsOnThisHost is true by whichever of this host's addresses the caller has come.
func (c *Caller) IsOnThisHost() bool {
	return c.from.IsLoopback() || c.from == sys.LocalAddress(c.socket)
}

// IsOwnUser reports whether the caller is on this host, and is known to be this process's user.
func (c *Caller) IsOwnUser() (bool, error) {
	uid, err := trust.PeerUID(c.socket)
	if errors.Is(err, trust.ErrUnknownPeer) {
		return false, nil
	}
	return err == nil && uid == os.Geteuid(), err
}
