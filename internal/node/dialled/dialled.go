// Package dialled is the source of ranks that something else starts, and that call a public port, as under pmiserv -n.
//
// Such a rank has started when it connects, and has exited when its connection closes. Nothing more of it can be seen.
// Everything here belongs to the event loop.
package dialled

import (
	"fmt"
	"syscall"
	"time"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/pmiserver"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// greetingTime is how long a caller has to show a ticket.
const greetingTime = 10 * time.Second

// Config is what a source needs of its node and its process.
type Config struct {
	node.Core
	Served   spec.Standalone
	Hostname string
	Account  *limits.Account
	PMI      *pmiserver.Service
}

// A Source is the [node.Source] of one group of ranks that dial in.
type Source struct {
	config  Config
	port    *pmiserver.Port
	tickets []int
}

// New returns a source that does not listen yet.
func New(config Config) *Source { return &Source{config: config} }

// Listen must come before the launch.
func (s *Source) Listen() error {
	socket, err := sys.CopyListener(s.config.Served.Listener)
	if err == nil {
		s.port, err = s.config.PMI.Listen(pmiserver.PortConfig{Socket: socket, Policy: policy{s}, GreetingTime: greetingTime})
	}
	if err != nil {
		return fmt.Errorf("cannot listen: %w", err)
	}
	return nil
}

// Tickets returns the PMI_ID of each rank. They are there as soon as the node has had its launch, unless that has failed.
func (s *Source) Tickets() []int { return s.tickets }

// Prepare is part of [node.Source].
func (s *Source) Prepare(g *node.Group, done func(error)) {
	done(s.config.Account.Reserve(g.Size, g.Size, g.Size))
}

// Start is part of [node.Source].
func (s *Source) Start(ranks []*node.Rank) error {
	s.port.SpareCallers = min(s.config.Served.MaxConnections, s.config.Account.Unreserved()+limits.SpareCallers)
	for _, r := range ranks {
		s.tickets = append(s.tickets, s.port.Admit(r))
	}
	s.config.Ranks.Launched(ranks[0].Group)
	return nil
}

// Signal is part of [node.Source]. The ranks are not this process's to signal.
func (*Source) Signal(*node.Rank, syscall.Signal) {}

// Obey is part of [node.Source]. No such order applies.
func (*Source) Obey(msg.Order) {}

// End is part of [node.Source]. The ranks learn of it when their connections close.
func (s *Source) End(node.End) { s.config.SourceEnded(node.Remains{}) }

// policy is the [pmiserver.Policy] of the public port.
type policy struct{ *Source }

func (policy) MayGreet(*pmiserver.Caller) (bool, error) { return true, nil }

// RankWithoutTicket lets the server's own user, on loopback, give a rank's number in place of its ticket.
func (p policy) RankWithoutTicket(c *pmiserver.Caller, number int) *node.Rank {
	r := p.config.Ranks.Find(msg.Proc{Rank: number})
	if !p.port.IsAdmitted(r) || !c.Address().IsLoopback() {
		return nil
	}
	if isOwn, _ := c.IsOwnUser(); !isOwn { // A caller whose user cannot be told is a stranger.
		return nil
	}
	return r
}

// Taken tells the caller, and the user too, since MPI libraries do not pass the cause on.
func (p policy) Taken(c *pmiserver.Caller, r *node.Rank) {
	c.Refuse(fmt.Sprintf("rank_%d_is_already_connected", r.Proc.Rank))
	p.config.Report(msg.Remark{Text: fmt.Sprintf("refused a caller from %s: %v is already connected", p.hostOf(c), r.Proc)})
}

func (p policy) Connected(c *pmiserver.Caller, r *node.Rank) {
	p.config.Ranks.Started(r, node.Process{Peer: p.hostOf(c)})
}

func (p policy) HungUp(r *node.Rank) { p.config.Ranks.Exited(r, msg.Exited{Unseen: true}) }

// hostOf gives all callers on this host one name.
func (p policy) hostOf(c *pmiserver.Caller) string {
	if c.IsOnThisHost() {
		return p.config.Hostname
	}
	return c.Address().String()
}
