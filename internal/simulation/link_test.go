package simulation

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/spec"
)

const (
	longestLogin   = 5 * time.Millisecond
	longestRefusal = time.Second
	longestLatency = time.Millisecond
	closeTimeout   = 10 * time.Second // as a real link has it
)

// Connect makes a process an [overlay.Connector].
func (p *process) Connect(ctx context.Context, hosts []spec.Host, done func(index int, conn overlay.Conn, err error)) {
	w := p.world
	for i, host := range hosts {
		isDown, longest := w.downHosts[host.Name], longestLogin
		if isDown {
			longest = longestRefusal
			w.rules.noteLoginToDownHost(host.Name, p)
		}
		p.After(w.within(longest).Sub(w.now), func() {
			switch {
			case ctx.Err() != nil:
				done(i, nil, ctx.Err())
			case isDown:
				done(i, nil, errors.New("no route to host"))
			default:
				done(i, w.startAgent(host.Name, p), nil)
			}
		})
	}
}

// startAgent returns the parent's end of the link to a new agent.
func (w *world) startAgent(host string, parent *process) *linkEnd {
	p := &process{world: w, host: host}
	w.agents = append(w.agents, p)
	between := &wire{clock: &w.clock, latency: longestLatency}
	upper, lower := parent.newLinkEnd(between), p.newLinkEnd(between)
	upper.peer, lower.peer = lower, upper
	p.agent = overlay.NewAgent(overlay.AgentConfig{
		Loop: p, Uplink: lower, Hostname: host, NewNode: p.newNode, Lease: p.renewLease,
		Connector: func(overlay.StartAgent) overlay.Connector { return p },
		Peers:     func(overlay.StartAgent) overlay.Peers { return p },
		Ended:     func(error) { p.die() },
	})
	return upper
}

// A wire is the network between two ends. What is sent while it is cut arrives afterwards, as TCP has it.
type wire struct {
	clock    *clock
	latency  time.Duration
	cutUntil time.Time
}

// cutFor leaves a cut wire as it is. What waits in it is due at the end of the first cut, and would cross a longer one.
func (w *wire) cutFor(length time.Duration) {
	if !w.clock.now.Before(w.cutUntil) {
		w.cutUntil = w.clock.now.Add(length)
	}
}

// A linkEnd is an [overlay.Conn].
type linkEnd struct {
	process *process
	peer    *linkEnd
	wire    *wire
	out     lane
	handler link.Handler

	wasHeard  bool
	hasHungUp bool // It sends and receives no more.
	hasEnded  bool // Its handler has had the last call.
}

func (p *process) newLinkEnd(w *wire) *linkEnd {
	end := &linkEnd{process: p, wire: w, out: lane{clock: w.clock}}
	p.links = append(p.links, end)
	return end
}

func (e *linkEnd) Attach(handler link.Handler) { e.handler = handler }
func (e *linkEnd) IsFlushed() bool             { return true }

func (e *linkEnd) WasHeard() bool {
	wasHeard := e.wasHeard
	e.wasHeard = false
	return wasHeard
}

func (e *linkEnd) Send(message any) {
	if output, isOutput := message.(msg.Output); isOutput {
		output.Data = slices.Clone(output.Data)
		message = output
	}
	if !e.hasHungUp {
		e.toPeer(func() { e.peer.receive(message) })
	}
}

func (e *linkEnd) receive(message any) {
	e.wasHeard = true
	if _, isPing := message.(link.Ping); !isPing && !e.hasHungUp {
		e.process.world.trace("%s gets %T%+v", e.process.host, message, message)
		e.process.world.noteParcel(e, message)
		if message == any(overlay.Absence{Begins: true}) {
			e.peer.process.isKnownAsAbsent = true
		}
		e.handler.Received(message)
	}
}

func (e *linkEnd) toPeer(do func()) {
	e.out.last = later(e.out.last, e.wire.cutUntil)
	e.out.send(e.wire.latency, func() { e.peer.process.run(do) })
}

// Close waits for the peer to close in turn, as a real link does.
func (e *linkEnd) Close() {
	e.hangUp()
	e.process.After(closeTimeout, e.Abort)
}

func (e *linkEnd) Abort() { e.end(nil) }

// breakDown ends the link at this end, with no word from the other.
func (e *linkEnd) breakDown() {
	e.process.run(func() { e.end(errors.New("ssh has ended")) })
}

func (e *linkEnd) hangUp() {
	if !e.hasHungUp {
		e.hasHungUp = true
		e.toPeer(func() { e.peer.end(io.EOF) })
	}
}

func (e *linkEnd) end(err error) {
	if e.hasEnded {
		return
	}
	if e.hasHungUp {
		err = nil
	}
	e.hasEnded = true
	e.hangUp()
	e.handler.Closed(err)
}
