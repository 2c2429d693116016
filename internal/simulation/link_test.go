package simulation

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/spec"
)

const (
	longestLogin   = 3 * time.Millisecond
	longestLatency = time.Millisecond
)

// Connect makes a process an [overlay.Connector].
func (p *process) Connect(ctx context.Context, hosts []spec.Host, done func(index int, conn overlay.Conn, err error)) {
	w := p.world
	for i, host := range hosts {
		w.at(w.within(longestLogin), func() {
			p.run(func() {
				if err := ctx.Err(); err != nil {
					done(i, nil, err)
				} else {
					done(i, w.startAgent(host.Name, p), nil)
				}
			})
		})
	}
}

// startAgent returns the parent's end of the link to a new agent.
func (w *world) startAgent(host string, parent *process) *linkEnd {
	p := &process{world: w, host: host}
	w.agents = append(w.agents, p)
	upper, lower := parent.newLinkEnd(), p.newLinkEnd()
	upper.peer, lower.peer = lower, upper
	overlay.NewAgent(overlay.AgentConfig{
		Loop: p, Uplink: lower, Hostname: host, NewNode: p.newNode,
		Connector: func(overlay.StartAgent) overlay.Connector { return p },
		Ended:     func(error) { p.die() },
	})
	return upper
}

// A linkEnd is an [overlay.Conn].
type linkEnd struct {
	process *process
	peer    *linkEnd
	out     lane
	handler link.Handler

	hasHungUp bool // It sends and receives no more.
	hasEnded  bool // Its handler has had the last call.
}

func (p *process) newLinkEnd() *linkEnd {
	end := &linkEnd{process: p, out: lane{clock: &p.world.clock}}
	p.links = append(p.links, end)
	return end
}

func (e *linkEnd) Attach(handler link.Handler) { e.handler = handler }
func (e *linkEnd) IsFlushed() bool             { return true }
func (e *linkEnd) Beat(time.Duration)          {}
func (e *linkEnd) Excuse(bool)                 {}

func (e *linkEnd) Send(message any) {
	if output, isOutput := message.(msg.Output); isOutput {
		output.Data = slices.Clone(output.Data)
		message = output
	}
	if e.hasHungUp {
		return
	}
	e.toPeer(func() {
		if !e.peer.hasHungUp {
			e.process.world.note(func() string {
				return fmt.Sprintf("%s to %s: %T%+v", e.process.host, e.peer.process.host, message, message)
			})
			e.peer.handler.Received(message)
		}
	})
}

func (e *linkEnd) toPeer(do func()) {
	e.out.send(longestLatency, func() { e.peer.process.run(do) })
}

// Close waits for the peer to close in turn, as a real link does.
func (e *linkEnd) Close() { e.hangUp() }

func (e *linkEnd) Abort() { e.end(nil) }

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
