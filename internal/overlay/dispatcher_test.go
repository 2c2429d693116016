package overlay

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A chain is a dispatcher whose agents 1 to 3 each relay to the next.
type chain struct {
	*dispatcher
	t     *testing.T
	clock handLoop
	sent  []string // the parcels and the stops
}

func newChain(t *testing.T) *chain {
	c := &chain{t: t}
	c.dispatcher = newDispatcher(&c.clock, func(to Address, message any) {
		switch message.(type) {
		case Parcel:
			c.sent = append(c.sent, fmt.Sprint("parcel to ", to.Agent))
		case msg.Stop:
			c.sent = append(c.sent, fmt.Sprint("stop to ", to.Agent))
		}
	})
	for agent := range AgentID(3) {
		c.add(agent+1, spec.Cluster{Fanout: 1})
		c.received(agent+1, RelayOpened{})
	}
	c.fence()
	c.wants("parcel to 1")
	return c
}

func (c *chain) fence() {
	done := msg.FenceDone{Blobs: make([]byte, smallestRelayed)}
	for agent := range AgentID(3) {
		c.order(Address{Agent: agent + 1}, done)
	}
	c.dispatch()
}

func (c *chain) wants(sent ...string) {
	c.t.Helper()
	if !slices.Equal(c.sent, sent) {
		c.t.Errorf("mpiexec has sent %q, want %q", c.sent, sent)
	}
	c.sent = nil
}

func TestALostRelayIsReplacedAtOnce(t *testing.T) {
	c := newChain(t)
	c.received(1, AgentLost{})
	c.wants("parcel to 2")
	c.received(3, ParcelTaken{Parcel: 1})
	c.clock.ring()
	c.wants()
}

func TestAnAgentOutOfReachIsWaitedForOnce(t *testing.T) {
	c := newChain(t)
	c.received(2, ParcelTaken{Parcel: 1})
	c.received(2, PeerUnreachable{Agent: 3})
	c.wants("parcel to 3")
	c.fence()
	c.wants("parcel to 3") // It now heads the chain.
}

func TestARelayThatWasOnlyLateIsUsedAgain(t *testing.T) {
	c := newChain(t)
	c.clock.ring()
	c.wants("parcel to 2")
	c.clock.ring()
	c.wants("parcel to 3")
	c.received(2, ParcelTaken{Parcel: 1})
	c.received(3, ParcelTaken{Parcel: 1})
	c.fence()
	c.wants("parcel to 1")
}

func TestASignalWaitsForNoRelay(t *testing.T) {
	c := newChain(t)
	c.order(Address{Agent: 3}, msg.Stop{})
	c.wants("parcel to 3", "stop to 3")
}
