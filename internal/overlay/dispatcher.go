package overlay

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/launch/callback"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

const (
	// defaultRelayWidth is how many agents get a parcel from one process, unless -fanout says.
	defaultRelayWidth = 32
	// slowestRelay is the rate, in bytes per second, below which a relay is taken to have stalled.
	slowestRelay = 100e6
)

// A dispatcher has agents relay the data of fences in a tree, where each has a link of its own to mpiexec. The orders still take
// those links. It sends the data itself wherever a relay is lost, late or out of reach, so no host depends on another.
//
// Invariant: an agent that has had a [FenceNotice] has been sent its parcel by mpiexec, has taken it, or has a delivery awaited.
// The timer of that delivery runs, or starts when its source's delivery is settled.
type dispatcher struct {
	loop loop.Loop
	send func(to Address, message any)

	width       int
	hostTimeout time.Duration
	members     map[AgentID]*member
	unopened    []*member // that have not had OpenRelay

	gathering  []*shipment // of this turn of the loop, oldest first
	byContents map[contentsID]*shipment
	lastParcel ParcelID
}

// A member is an agent that can take part.
type member struct {
	agent      AgentID
	invitation *callback.Invitation // nil until it listens
	isCutOff   bool                 // A relay has failed to reach it, so mpiexec sends to it.
	isLost     bool
	awaited    []*delivery // to it
	serving    []*delivery // from it
}

// A delivery is a parcel on its way to one agent.
type delivery struct {
	shipment *shipment
	from     *member // nil for mpiexec
	to       *member
	onward   []*delivery // of the same parcel, from the agent that this is to
	timer    loop.Timer

	isSettled bool
}

func newDispatcher(l loop.Loop, send func(Address, any)) *dispatcher {
	return &dispatcher{loop: l, send: send, members: map[AgentID]*member{}, byContents: map[contentsID]*shipment{}}
}

// add takes in an agent that has been sent its [StartAgent]. None opens a port until there are more than mpiexec serves itself.
func (d *dispatcher) add(agent AgentID, cluster spec.Cluster) {
	d.width, d.hostTimeout = cmp.Or(cluster.Fanout, defaultRelayWidth), cluster.HostTimeout
	d.members[agent] = &member{agent: agent}
	d.unopened = append(d.unopened, d.members[agent])
	if len(d.members) > d.width {
		for _, m := range d.unopened {
			d.tell(m, OpenRelay{})
		}
		d.unopened = nil
	}
}

func (d *dispatcher) tell(m *member, message any) { d.send(Address{Agent: m.agent}, message) }

// order passes any order on to a node.
func (d *dispatcher) order(to Address, order msg.Order) {
	m := d.members[to.Agent]
	if m == nil {
		d.send(to, order)
		return
	}
	switch order := order.(type) {
	case msg.FenceDone:
		if len(d.members) > d.width && isWorthRelaying(order) {
			d.announce(to, m, order)
			return
		}
	case msg.Stop, msg.Forward, msg.Checkpoint, msg.Interrupt: // A signal must not wait for a relay.
		d.dispatch()
		for _, awaited := range slices.Clone(m.awaited) {
			d.takeOver(awaited)
		}
	}
	d.send(to, order)
}

// announce sends a fence's notice now, and its data once the turn of the loop has shown who else needs the same.
func (d *dispatcher) announce(to Address, m *member, done msg.FenceDone) {
	s := d.byContents[contentsOf(done)]
	if s == nil {
		d.lastParcel++
		s = newShipment(Parcel{ID: d.lastParcel, Changes: done.Changes, Blobs: done.Blobs})
		d.byContents[contentsOf(done)] = s
		d.gathering = append(d.gathering, s)
		d.loop.Defer(d.dispatch)
	}
	s.recipients[m.agent] = m
	done.Changes, done.Blobs = nil, nil
	d.send(to, FenceNotice{Done: done, Parcel: s.parcel.ID})
}

func (d *dispatcher) dispatch() {
	shipments := d.gathering
	d.gathering = nil
	clear(d.byContents)
	for _, s := range shipments {
		maps.DeleteFunc(s.recipients, func(_ AgentID, m *member) bool { return m.isLost })
		for _, dv := range s.plan(d.width) {
			d.begin(dv)
		}
	}
}

func (d *dispatcher) begin(dv *delivery) {
	pass := PassParcel{Parcel: dv.shipment.parcel.ID}
	for _, next := range dv.onward {
		pass.To = append(pass.To, Peer{Agent: next.to.agent, Invitation: *next.to.invitation})
	}
	d.tell(dv.to, pass)
	if dv.from == nil {
		d.takeOver(dv)
		return
	}
	dv.to.awaited = append(dv.to.awaited, dv)
	dv.from.serving = append(dv.from.serving, dv)
}

// takeOver has mpiexec send a parcel itself.
func (d *dispatcher) takeOver(dv *delivery) {
	d.tell(dv.to, dv.shipment.parcel)
	d.settle(dv)
}

// settle is for a delivery that is no longer awaited. From now on, the time runs for those that follow from it.
func (d *dispatcher) settle(dv *delivery) {
	dv.timer.Stop()
	if dv.from != nil {
		isThis := func(other *delivery) bool { return other == dv }
		dv.to.awaited = slices.DeleteFunc(dv.to.awaited, isThis)
		dv.from.serving = slices.DeleteFunc(dv.from.serving, isThis)
	}
	transfer := time.Duration(float64(d.width*dv.shipment.size) / slowestRelay * float64(time.Second))
	for _, next := range dv.onward {
		if !next.isSettled {
			next.timer = d.loop.After(relayPatience(d.hostTimeout)+transfer, func() { d.fail(next) })
		}
	}
	dv.isSettled = true
}

// fail also spares later fences the same wait. If the relay was only late, the agent will say so.
func (d *dispatcher) fail(dv *delivery) {
	dv.to.isCutOff = true
	d.takeOver(dv)
}

// received takes any message that has come up, and ignores those that do not concern it.
func (d *dispatcher) received(from AgentID, message any) {
	m := d.members[from]
	if m == nil {
		return
	}
	switch message := message.(type) {
	case RelayOpened:
		m.invitation = &message.Invitation
	case ParcelTaken:
		m.isCutOff = false
		if at := slices.IndexFunc(m.awaited, func(dv *delivery) bool { return dv.shipment.parcel.ID == message.Parcel }); at >= 0 {
			d.settle(m.awaited[at])
		}
	case PeerUnreachable:
		for _, dv := range slices.Clone(m.serving) {
			if dv.to.agent == message.Agent {
				d.fail(dv)
			}
		}
	case AgentLost:
		d.remove(m)
	}
}

func (d *dispatcher) remove(m *member) {
	m.isLost = true
	delete(d.members, m.agent)
	d.unopened = slices.DeleteFunc(d.unopened, func(other *member) bool { return other == m })
	for _, dv := range slices.Clone(m.serving) {
		d.takeOver(dv)
	}
	for _, dv := range slices.Clone(m.awaited) {
		d.settle(dv)
	}
}
