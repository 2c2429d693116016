package node

import (
	"cmp"
	"container/list"
	"errors"
	"net/netip"
	"os"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmiserver/protocol"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/wire"
)

const maxGreeting = 1 << 10

// A caller is a connection to the port. Once it has shown a ticket, it only passes things on to its rank.
type caller struct {
	port     *port
	socket   int
	from     netip.Addr
	conn     *ioloop.Conn
	deadline *ioloop.Timer
	place    *list.Element
	decoder  wire.Decoder
	rank     *rank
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
			c.conn.Write(protocol.AcceptV2(nil).End())
			return length
		}
	}
	r := c.rankOf(greeting)
	if r == nil || r.conn != nil {
		if r != nil && c.port.public != nil {
			c.refuseTaken(greeting, r)
		}
		c.reject()
		return len(data)
	}
	c.deadline.Stop()
	c.port.callers.Remove(c.place)
	c.port.connected++
	c.rank = r
	if r.connect(c.conn); c.decoder.Frames {
		r.session.AllowFrames()
	}
	if c.port.public != nil {
		r.node.report(msg.Started{Proc: r.proc, Peer: c.host()})
	}
	return r.Received(data)
}

// rankOf returns the rank that a greeting has a right to, or nil.
func (c *caller) rankOf(greeting *wire.Message) *rank {
	named := func(field string) *rank {
		id, given := greeting.Int(field)
		if r := c.port.tickets[id]; r != nil || !given {
			return r
		}
		return c.plainRank(id)
	}
	switch {
	case greeting == nil:
	case string(greeting.Cmd) == "initack" && !greeting.Framed:
		return named("pmiid")
	case string(greeting.Cmd) == "fullinit" && greeting.Framed: // as Slurm's client and MPICH's have it
		return cmp.Or(named("srcid"), named("pmirank"))
	}
	return nil
}

func (c *caller) isOwner() (bool, error) {
	uid, err := trust.PeerUID(c.socket)
	if errors.Is(err, trust.ErrUnknownPeer) {
		return false, nil
	}
	return err == nil && uid == os.Geteuid(), err
}

func (c *caller) Closed(err error) {
	if c.rank == nil {
		c.reject()
		return
	}
	c.rank.Closed(err)
	if c.port.public != nil { // that is all there is to see of its end
		c.rank.hangUp()
		c.port.node.report(msg.Exited{Proc: c.rank.proc, Unseen: true})
	}
}

func (c *caller) reject() {
	c.deadline.Stop()
	c.port.callers.Remove(c.place)
	c.conn.Close()
}
