package slurm

import (
	"net"
	"time"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
)

// maxHandshakes bounds the descriptors that strangers can take from the job.
const maxHandshakes = 128

// A switchboard takes the calls of one step's agents.
type switchboard struct {
	listener  *net.TCPListener
	addresses []string
	calls     chan call
	closed    chan struct{}
}

// A call is from an agent that has the secret, and waits for [tcplink.Welcome] or [tcplink.Refused].
type call struct {
	tcplink.Connection
	node string
}

func newSwitchboard(cluster spec.Cluster, secret *trust.Secret) (*switchboard, error) {
	listener, addresses, err := listenForCalls(cluster)
	if err != nil {
		return nil, err
	}
	b := &switchboard{listener: listener, addresses: addresses, calls: make(chan call), closed: make(chan struct{})}
	lobby, err := tcplink.NewLobby(listener, tcplink.Callback, secret, maxHandshakes)
	if err != nil {
		b.close()
		return nil, err
	}
	go lobby.AcceptAll(func(agent tcplink.Connection) { go b.answer(agent, cluster.HostTimeout) })
	return b, nil
}

func (b *switchboard) answer(agent tcplink.Connection, patience time.Duration) {
	_ = agent.Socket.SetDeadline(time.Now().Add(patience)) // what follows meets the same fault
	_ = agent.Write(tcplink.Welcome{})
	caller, err := tcplink.Await[calling](agent.Link)
	if err == nil {
		_ = agent.Socket.SetDeadline(time.Time{}) // fails only once it is closed
		select {
		case b.calls <- call{agent, caller.Node}:
			return
		case <-b.closed:
		}
	}
	_ = agent.Socket.Close() // the agent has taken another address, or is too late
}

func (b *switchboard) close() {
	close(b.closed)
	_ = b.listener.Close() // it has nothing to flush
}
