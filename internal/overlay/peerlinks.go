package overlay

import (
	"maps"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/launch/callback"
)

// Peers links an agent to others of its job. It calls back on the loop, and each Conn is not attached.
type Peers interface {
	// Listen calls opened once, and then accepted for each agent that calls.
	Listen(opened func(callback.Invitation, error), accepted func(Conn))
	// Call gives up after [relayPatience].
	Call(invitation callback.Invitation, done func(Conn, error))
}

// keptPeerLinks is how many links to other agents are kept for later fences. Barriers of changing members would add up to more.
const keptPeerLinks = 4 * defaultRelayWidth

// peerLinks are the links that carry parcels to and from an agent. Each goes one way, and the end of one is no loss of a host.
type peerLinks struct {
	peers      Peers
	log        hclog.Logger
	tellParent func(message any)
	received   func(Parcel)
	outgoing   map[AgentID]*outgoingLink
}

func newPeerLinks(peers Peers, log hclog.Logger, tellParent func(any), received func(Parcel)) *peerLinks {
	return &peerLinks{peers: peers, log: log, tellParent: tellParent, received: received, outgoing: map[AgentID]*outgoingLink{}}
}

func (p *peerLinks) listen() {
	opened := func(invitation callback.Invitation, err error) {
		if err != nil {
			p.log.Debug("cannot listen for relays", "error", err)
			return
		}
		p.tellParent(RelayOpened{Invitation: invitation})
		p.log.Debug("listening for relays")
	}
	p.peers.Listen(opened, func(conn Conn) { conn.Attach(incomingLink{p.received}) })
}

func (p *peerLinks) send(to Peer, parcel Parcel) {
	out := p.outgoing[to.Agent]
	if out == nil {
		p.closeSpareLink()
		out = &outgoingLink{links: p, agent: to.Agent}
		p.outgoing[to.Agent] = out
		p.peers.Call(to.Invitation, out.opened)
	}
	if out.conn == nil {
		out.waiting = append(out.waiting, parcel)
		return
	}
	out.conn.Send(parcel)
}

func (p *peerLinks) closeSpareLink() {
	if len(p.outgoing) < keptPeerLinks {
		return
	}
	for _, agent := range slices.Sorted(maps.Keys(p.outgoing)) {
		if conn := p.outgoing[agent].conn; conn != nil && conn.IsFlushed() {
			delete(p.outgoing, agent)
			conn.Close()
			return
		}
	}
}

// An outgoingLink is a [link.Handler].
type outgoingLink struct {
	links   *peerLinks
	agent   AgentID
	conn    Conn     // nil while the call is under way
	waiting []Parcel // for conn
}

func (o *outgoingLink) opened(conn Conn, err error) {
	if err != nil {
		o.links.log.Debug("cannot reach another agent", "error", err)
		o.Closed(err)
		return
	}
	o.conn = conn
	conn.Attach(o)
	for _, parcel := range o.waiting {
		conn.Send(parcel)
	}
	o.waiting = nil
}

func (*outgoingLink) Received(any) {}

func (o *outgoingLink) Closed(error) {
	if o.links.outgoing[o.agent] == o {
		delete(o.links.outgoing, o.agent)
		o.links.tellParent(PeerUnreachable{Agent: o.agent})
	}
}

// An incomingLink is a [link.Handler].
type incomingLink struct {
	received func(Parcel)
}

func (i incomingLink) Received(message any) {
	if parcel, isParcel := message.(Parcel); isParcel {
		i.received(parcel)
	}
}

func (incomingLink) Closed(error) {}
