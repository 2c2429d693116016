package simulation

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/muster/muster/internal/launch/callback"
	"github.com/muster/muster/internal/overlay"
)

// relayedSize is that of a value or a blob, of which two make a fence worth relaying.
const relayedSize = 600

// Listen is part of [overlay.Peers].
func (p *process) Listen(opened func(callback.Invitation, error), accepted func(overlay.Conn)) {
	p.accept = accepted
	p.Defer(func() { opened(callback.Invitation{Secret: strconv.Itoa(slices.Index(p.world.agents, p))}, nil) })
}

// Call is part of [overlay.Peers].
func (p *process) Call(invitation callback.Invitation, done func(overlay.Conn, error)) {
	w := p.world
	index, _ := strconv.Atoi(invitation.Secret)
	callee := w.agents[index]
	if callee.isDead || (w.scenario.has(firewalled) && w.random.IntN(3) == 0) {
		p.After(w.within(hostTimeout/2).Sub(w.now), func() { done(nil, errors.New("no answer")) })
		return
	}
	between := &wire{clock: &w.clock, latency: longestLatency}
	near, far := p.newLinkEnd(between), callee.newLinkEnd(between)
	near.peer, far.peer = far, near
	near.toPeer(func() { callee.accept(far) })
	if w.scenario.has(firewalled) && w.random.IntN(2) == 0 { // The call gets through, and nothing after it.
		between.cutFor(10 * forever)
	}
	p.soon(func() { done(near, nil) })
}

// cutPeerLinks leaves the agent its link to mpiexec.
func cutPeerLinks(w *world, f fault, agent *process) {
	if w.scenario.has(relays) {
		length := pick(w.random, f.length, forever)
		w.strike(f, "the links of %s to other agents are cut for %v", agent.host, length.Round(time.Millisecond))
		for _, end := range agent.links[1:] {
			end.wire.cutFor(length)
		}
	}
}

func (w *world) noteParcel(at *linkEnd, message any) {
	if _, isParcel := message.(overlay.Parcel); !isParcel {
		return
	}
	if at.peer.process == w.mpiexec {
		w.parcelsFromTop++
	} else {
		w.parcelsRelayed++
	}
}

func TestMpiexecSendsAFenceToNoMoreThan32Hosts(t *testing.T) {
	const rounds = 2
	for _, c := range []struct {
		hosts, fanout    int
		features         []feature
		fromTop, relayed int // in each round
	}{
		{32, 0, []feature{relays}, 0, 0}, // Plain orders have the data.
		{100, 0, []feature{relays}, 32, 68},
		{100, 0, []feature{relays, speaksPMIx}, 32, 68},
		{20, 2, []feature{relays}, 2, 18},
	} {
		w := run(scenario{slots: slices.Repeat([]int{1}, c.hosts), ranks: c.hosts, fanout: c.fanout, rounds: rounds, features: c.features})
		if w.broken != "" || w.latest.Status != 0 {
			t.Fatalf("status %d: %v", w.latest.Status, w)
		}
		if w.parcelsFromTop != rounds*c.fromTop || w.parcelsRelayed != rounds*c.relayed {
			t.Errorf("%+v: in %d rounds, mpiexec has sent %d parcels and the agents %d", c, rounds, w.parcelsFromTop, w.parcelsRelayed)
		}
	}
}
