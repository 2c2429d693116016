package overlay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/muster/muster/internal/msg"
)

// A branch is an agent that this process starts, and all that lies beyond it.
type branch struct {
	router *router
	agent  AgentID
	start  StartAgent
	agents []AgentID // that are reached through it, its own first

	batch    *batch      // nil unless its start is under way
	conn     *routedConn // nil while it is starting
	waiting  []addressed // for conn
	hasEnded bool
}

// A batch is the starts that have begun together. They can be cancelled only together, so that waits until none is wanted.
type batch struct {
	starting int
	cancel   context.CancelFunc
}

// leaveBatch says that the branch's start is over, or given up.
func (b *branch) leaveBatch() {
	if b.batch == nil {
		return
	}
	b.batch.starting--
	if b.batch.starting == 0 {
		b.batch.cancel()
	}
	b.batch = nil
}

type addressed struct {
	to      Address
	message any
}

func (b *branch) send(to Address, message any) {
	stop, isStop := message.(msg.Stop)
	isOver := isStop && b.start.Dedicated
	switch {
	case b.conn == nil && isOver:
		b.router.loop.Defer(b.giveUp)
	case b.conn == nil:
		b.waiting = append(b.waiting, addressed{to, message})
	default:
		b.conn.send(to, message)
		if isOver && stop.Signal == syscall.SIGKILL && to.Agent == b.agent {
			b.router.loop.After(killWait, b.conn.Abort)
		}
	}
}

func (b *branch) started(conn Conn, err error) {
	b.leaveBatch()
	if err != nil {
		b.end(fmt.Sprintf("cannot start %s%s: %v", b.start.Host.Name, b.router.from, err))
		return
	}
	b.conn = &routedConn{Conn: conn}
	conn.Attach(b)
	if b.hasEnded {
		conn.Abort()
		return
	}
	for _, w := range b.waiting {
		b.conn.send(w.to, w.message)
	}
	b.waiting = nil
	conn.Beat(b.start.Cluster.HostTimeout)
}

func (b *branch) hangUp() {
	if b.conn != nil {
		b.conn.Close()
	} else {
		b.giveUp()
	}
}

// giveUp is for a branch that was still starting. If its link has come meanwhile, that is cut, and the agent leaves.
func (b *branch) giveUp() {
	b.leaveBatch()
	b.end("its start was given up")
	if b.conn != nil {
		b.conn.Abort()
	}
}

// Received is part of [link.Handler].
func (b *branch) Received(received any) {
	from, message := b.conn.receive(received)
	if message == nil || b.router.routes[from.Agent] != b {
		return
	}
	if _, isLost := message.(AgentLost); isLost {
		delete(b.router.routes, from.Agent)
	}
	b.router.up(from, message)
}

// Closed is part of [link.Handler].
func (b *branch) Closed(err error) {
	if err == nil || errors.Is(err, io.EOF) {
		err = errors.New("its agent has ended")
	}
	b.end(fmt.Sprintf("lost %s: %v", b.start.Host.Name, err))
}

// end reports the loss of the branch's own agent first, since that is the one to be named.
func (b *branch) end(cause string) {
	if b.hasEnded {
		return
	}
	b.hasEnded = true
	r := b.router
	r.branches = slices.DeleteFunc(r.branches, func(other *branch) bool { return other == b })
	for _, agent := range b.agents {
		if r.routes[agent] == b {
			delete(r.routes, agent)
			r.up(Address{Agent: agent}, AgentLost{Cause: cause, Behind: agent != b.agent})
		}
	}
	if r.isEmpty() {
		r.emptied()
	}
}
