package callback

import (
	"net"
	"time"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
)

// maxHandshakes bounds the descriptors that strangers can take from the job.
const maxHandshakes = 128

// A Switchboard takes the calls of those who have its invitation.
type Switchboard struct {
	Invitation Invitation
	Calls      chan Call

	listener *net.TCPListener
	closed   chan struct{}
}

// A Call is from someone who has the secret, and waits to be accepted or refused.
type Call struct {
	Name       string
	connection tcplink.Connection
}

// Accept returns a link that is open and not attached.
func (c Call) Accept() *link.Link {
	_ = c.connection.Write(tcplink.Welcome{}) // the link's reader meets the same fault
	return c.connection.Link
}

// Refuse blocks until the caller has been told why.
func (c Call) Refuse(why string) {
	c.connection.Refuse(why)
	_ = c.connection.Socket.Close() // the caller has closed first
}

// NewSwitchboard listens where the settings say, with a secret of its own.
func NewSwitchboard(cluster spec.Cluster) (*Switchboard, error) {
	listener, addresses, err := listenForCalls(cluster)
	if err != nil {
		return nil, err
	}
	invitation := Invitation{Secret: trust.NewSecretText(), Addresses: addresses, HostTimeout: cluster.HostTimeout}
	b := &Switchboard{Invitation: invitation, Calls: make(chan Call), listener: listener, closed: make(chan struct{})}
	lobby, err := tcplink.NewLobby(listener, tcplink.Callback, trust.SecretOf(invitation.Secret), maxHandshakes)
	if err != nil {
		b.Close()
		return nil, err
	}
	go lobby.AcceptAll(func(agent tcplink.Connection) { go b.answer(agent, cluster.HostTimeout) })
	return b, nil
}

func (b *Switchboard) answer(agent tcplink.Connection, patience time.Duration) {
	_ = agent.Socket.SetDeadline(time.Now().Add(patience)) // what follows meets the same fault
	_ = agent.Write(tcplink.Welcome{})
	caller, err := tcplink.Await[calling](agent.Link)
	if err == nil {
		_ = agent.Socket.SetDeadline(time.Time{}) // fails only once it is closed
		select {
		case b.Calls <- Call{caller.Node, agent}:
			return
		case <-b.closed:
		}
	}
	_ = agent.Socket.Close() // the agent has taken another address, or is too late
}

// Close takes no more calls.
func (b *Switchboard) Close() {
	close(b.closed)
	_ = b.listener.Close() // it has nothing to flush
}
