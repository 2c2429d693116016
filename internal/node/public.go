package node

import (
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/wire"
)

// greetingTime is how long a caller at a public port has to show a ticket.
const greetingTime = 10 * time.Second

// Dialled is a node whose ranks come to a listening socket. It starts none of them.
type Dialled struct {
	*Node
	served spec.Standalone
}

// NewDialledNode returns a node that does not listen yet.
func (p *Process) NewDialledNode(served spec.Standalone, log hclog.Logger, report func(msg.Report)) *Dialled {
	return &Dialled{p.newNode(spec.Node{}, log, report), served}
}

// Listen must come before the launch.
func (d *Dialled) Listen() error {
	n, what := d.Node, d.served
	socket, err := sys.CopyListener(what.Listener)
	if err != nil {
		return fmt.Errorf("cannot listen: %w", err)
	}
	p := &port{node: n, socket: socket, tickets: map[int]*rank{}, public: &what}
	p.watch, err = n.IO.Watch(socket, ioloop.Readable, p.accept)
	if err != nil {
		sys.Close(socket)
		return fmt.Errorf("cannot listen: %w", err)
	}
	n.port = p
	return nil
}

// Tickets returns the PMI_ID of each rank of a public port, or nil if their launch has failed.
func (n *Node) Tickets() []int {
	if len(n.port.tickets) == 0 {
		return nil
	}
	tickets := make([]int, len(n.port.tickets))
	for ticket, r := range n.port.tickets {
		tickets[r.proc.Rank] = ticket
	}
	return tickets
}

func (p *port) expect(g *group) error {
	n := p.node
	n.descriptors.begin()
	if err := n.descriptors.reserve(g.Size, g.Size, g.Size); err != nil {
		return err
	}
	usable, _ := sys.DescriptorLimit()
	p.spare = min(p.public.MaxConnections, usable-n.descriptors.fixed-g.Size+spareCallers)
	for _, number := range g.Ranks {
		r := &rank{node: n, group: g, proc: msg.Proc{Group: g.Group, Rank: number}, id: keeper.ID(number + 1)}
		g.ranks[number], n.ranks[r.id] = r, r
		p.admit(r)
	}
	n.report(msg.Launched{Group: g.Group})
	return nil
}

// plainRank lets the server's own user, on loopback, give a rank in place of its ticket.
func (c *caller) plainRank(number int) *rank {
	r := c.port.node.ranks[keeper.ID(number+1)]
	if c.port.public == nil || r == nil || r.ticket == 0 || !c.from.IsLoopback() {
		return nil
	}
	if isOwner, _ := c.isOwner(); !isOwner { // one whose user cannot be told is a stranger
		return nil
	}
	return r
}

// host names where a caller is. All on this host get one name, by whichever of its addresses they came.
func (c *caller) host() string {
	if !c.from.IsLoopback() && c.from != sys.LocalAddress(c.socket) {
		return c.from.String()
	}
	return c.port.node.Hostname
}

// refuseTaken tells the caller, and the user too, since MPI libraries do not pass the cause on.
func (c *caller) refuseTaken(greeting *wire.Message, r *rank) {
	reply, field := wire.Line(nil, "initack"), "msg"
	if greeting.Framed {
		reply, field = wire.Frame(nil, "fullinit-response"), "errmsg"
	}
	c.conn.Write(reply.Int("rc", -1).Text(field, fmt.Sprintf("rank_%d_is_already_connected", r.proc.Rank)).End())
	r.node.report(msg.Remark{Text: fmt.Sprintf("refused a caller from %s: %v is already connected", c.host(), r.proc)})
}
