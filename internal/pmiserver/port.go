package pmiserver

import (
	"container/list"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
)

// A Policy is what differs between a port for forked ranks and one for ranks that something else starts.
type Policy interface {
	// MayGreet reports whether a new caller is heard at all.
	MayGreet(c *Caller) (bool, error)
	// RankWithoutTicket returns the rank for a caller whose id is no ticket, or nil.
	RankWithoutTicket(c *Caller, id int) *node.Rank
	// Taken is for a caller whose rank is connected already. The caller is then hung up on.
	Taken(c *Caller, r *node.Rank)
	// Connected comes before the rank's first request is served.
	Connected(c *Caller, r *node.Rank)
	// HungUp says that the rank has closed its connection.
	HungUp(r *node.Rank)
}

// PortConfig describes a port.
type PortConfig struct {
	Socket       int    // It listens already.
	Address      string // for PMI_PORT
	Policy       Policy
	GreetingTime time.Duration // that a caller has to show a ticket; 0 for no limit
}

// A Port serves PMI to callers that show a rank's ticket.
//
// Invariant: beyond one for each admitted rank that is not connected, at most SpareCallers have yet to show a ticket.
type Port struct {
	// SpareCallers may be changed at any time. When there are more, the one that has waited longest is hung up on.
	SpareCallers int

	service *Service
	config  PortConfig
	watch   *ioloop.Watch

	ranks     map[int]*node.Rank // by ticket
	tickets   map[*node.Rank]int
	strangers list.List // of the *Caller that have shown no ticket, oldest first
	connected int       // how many ranks are
}

// Listen gives the service its port. It takes over the socket, even if it fails.
func (s *Service) Listen(config PortConfig) (*Port, error) {
	p := &Port{SpareCallers: limits.SpareCallers, service: s, config: config, ranks: map[int]*node.Rank{}, tickets: map[*node.Rank]int{}}
	var err error
	p.watch, err = s.config.IO.Watch(config.Socket, ioloop.Readable, p.accept)
	if err != nil {
		sys.Close(config.Socket)
		return nil, err
	}
	s.config.Account.Take(1)
	s.port = p
	return p, nil
}

func (s *Service) listenOnLoopback() error {
	socket, address, err := sys.ListenOnLoopback()
	if err != nil {
		return fmt.Errorf("cannot listen on loopback: %w", err)
	}
	_, err = s.Listen(PortConfig{Socket: socket, Address: address.String(), Policy: ownUserOnly{}})
	return err
}

// ownUserOnly is the [Policy] for forked ranks. A caller needs a ticket, and must be this process's user too.
type ownUserOnly struct{}

func (ownUserOnly) MayGreet(c *Caller) (bool, error)          { return c.IsOwnUser() }
func (ownUserOnly) RankWithoutTicket(*Caller, int) *node.Rank { return nil }
func (ownUserOnly) Taken(*Caller, *node.Rank)                 {}
func (ownUserOnly) Connected(*Caller, *node.Rank)             {}
func (ownUserOnly) HungUp(*node.Rank)                         {}

// Admit returns a new ticket, which is good until the rank ends.
func (p *Port) Admit(r *node.Rank) (ticket int) {
	for ticket == 0 || p.ranks[ticket] != nil {
		ticket = trust.NewTicket()
	}
	p.ranks[ticket], p.tickets[r] = r, ticket
	return ticket
}

// IsAdmitted reports whether a rank has a ticket.
func (p *Port) IsAdmitted(r *node.Rank) bool { return p.tickets[r] != 0 }

func (p *Port) revoke(r *node.Rank) {
	delete(p.ranks, p.tickets[r])
	delete(p.tickets, r)
}

func (p *Port) close() {
	p.watch.Close()
	for p.strangers.Len() > 0 {
		p.rejectOldest()
	}
}

func (p *Port) rejectOldest() { p.strangers.Front().Value.(*Caller).reject() }

func (p *Port) accept(ioloop.Events) {
	socket, from, err := sys.Accept(p.config.Socket)
	if err != nil {
		if !errors.Is(err, unix.EAGAIN) && limits.Behind(err) != "" { // Any other error is that connection's own fault.
			p.fail(err)
		}
		return
	}
	core := p.service.config
	c := &Caller{port: p, socket: socket, from: from}
	mayGreet, err := p.config.Policy.MayGreet(c)
	if mayGreet {
		c.conn, err = core.IO.Conn(socket, c)
	}
	if err != nil { // The caller may be a rank, which must not be blamed for that.
		p.fail(err)
	}
	if c.conn == nil {
		core.Log.Debug("refused a connection")
		sys.Close(socket)
		return
	}
	c.place = p.strangers.PushBack(c)
	if p.config.GreetingTime > 0 {
		c.deadline = core.Loop.After(p.config.GreetingTime, c.reject)
	}
	if p.strangers.Len() > len(p.tickets)-p.connected+p.SpareCallers {
		p.rejectOldest()
	}
}

func (p *Port) fail(err error) {
	p.watch.Close()
	p.service.config.Report(msg.Broken{Cause: "cannot take a rank's connection: " + limits.Explain(err, "reached ")})
}
