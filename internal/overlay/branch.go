package overlay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
)

// A branch is an agent that this process starts, and all that lies beyond it.
type branch struct {
	router *router
	agent  AgentID
	start  StartAgent
	agents []AgentID       // that are reached through it, its own first
	depths map[AgentID]int // how many links each of them is beyond its own

	batch   *batch      // nil unless its start is under way
	conn    *routedConn // nil while it is starting
	watch   *agentWatch // likewise
	waiting []addressed // for conn

	isKilling bool // Its job has ordered that.
	isLeaving bool // Its end is expected, and no loss.
	hasEnded  bool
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
	case b.conn == nil && isOver && !stop.AwaitsStart:
		b.waiting = nil
		b.router.loop.Defer(b.giveUp)
	case b.conn == nil:
		b.waiting = append(b.waiting, addressed{to, message})
	default:
		b.sendNow(to, message)
		if isOver && stop.Signal == syscall.SIGKILL && !b.isKilling {
			b.isKilling = true
			b.router.loop.After(b.killPatience(), func() { b.cutOff("it did not answer the order to kill its ranks") })
		}
	}
}

// killPatience leaves each agent in between the time to give up on the one below it first.
func (b *branch) killPatience() time.Duration {
	deepest := slices.Max(slices.Collect(maps.Values(b.depths)))
	return killWait + time.Duration(deepest)*time.Second
}

func (b *branch) sendNow(to Address, message any) {
	if isSuspended, isNews := suspensionIn(message); isNews && b.start.suspendsWith(to) {
		b.watch.setSuspended(isSuspended)
	}
	b.watch.hasSent = true
	b.conn.send(to, message)
}

// suspensionIn reports whether a message suspends a job's ranks or resumes them.
func suspensionIn(message any) (isSuspended, isNews bool) {
	forward, isForward := message.(msg.Forward)
	return forward.Signal == syscall.SIGSTOP, isForward && (forward.Signal == syscall.SIGSTOP || forward.Signal == syscall.SIGCONT)
}

func (b *branch) started(conn Conn, err error) {
	b.leaveBatch()
	if err != nil {
		b.end(b.failedStart(err))
		return
	}
	b.conn = &routedConn{Conn: conn}
	timeout := b.start.Cluster.HostTimeout
	b.watch = newAgentWatch(b.router.loop, conn, timeout, func() { b.cutOff(fmt.Sprint("no answer for ", timeout)) })
	conn.Attach(b)
	if b.hasEnded {
		conn.Abort()
		return
	}
	for _, w := range b.waiting {
		b.sendNow(w.to, w.message)
	}
	b.waiting = nil
	b.watch.begin()
}

func (b *branch) failedStart(err error) AgentLost {
	lead := "cannot start " + b.start.Host.Name + b.router.from + ": "
	if launch.IsOwnFault(err) || limits.Behind(err) != "" {
		return AgentLost{Cause: lead + limits.Explain(err, b.router.ownName+" has reached "), Blame: job.BlameSetup}
	}
	return AgentLost{Cause: lead + err.Error(), Blame: job.BlameHost}
}

func (b *branch) hangUp() {
	if b.conn == nil {
		b.giveUp()
		return
	}
	b.isLeaving = true
	b.conn.Close()
}

// giveUp is for a branch that was still starting. If its link has come meanwhile, that is cut, and the agent leaves.
func (b *branch) giveUp() {
	b.leaveBatch()
	b.end(AgentLost{Blame: job.NoLoss})
	if b.conn != nil {
		b.conn.Abort()
	}
}

func (b *branch) cutOff(why string) {
	b.Closed(errors.New(why))
	b.conn.Abort()
}

// Received is part of [link.Handler].
func (b *branch) Received(received any) {
	from, message := b.conn.receive(received)
	if message == nil || b.router.routes[from.Agent] != b {
		return
	}
	switch message := message.(type) {
	case Leaving:
		b.isLeaving = true
		return
	case Absence:
		b.watch.isExcused = message.Begins
		return
	case AgentLost:
		delete(b.router.routes, from.Agent)
	}
	b.router.up(from, message)
}

// Closed is part of [link.Handler].
func (b *branch) Closed(err error) {
	b.watch.timer.Stop()
	if b.isLeaving {
		b.end(AgentLost{Blame: job.NoLoss})
		return
	}
	if lost, isJudged := errors.AsType[AgentLost](err); isJudged {
		b.end(lost)
		return
	}
	lost := AgentLost{Blame: job.BlameHost, TimeToLive: b.watch.timeToLive()}
	lost.IsSuspended = b.watch.isExcused && !b.isKilling // The order to kill is the first that it reads when it runs again.
	if link.ShowsPeersEnd(err) {
		lost.TimeToLive, lost.IsSuspended = killTime, false
	}
	if err == nil || errors.Is(err, io.EOF) {
		err = errors.New("its agent has ended")
	}
	lost.Cause = fmt.Sprintf("lost %s: %v", b.start.Host.Name, err)
	if b.isKilling && b.watch.isExcused { // Its allocation is suspended.
		lost.Blame = job.BlameNobody
	}
	if b.watch.hasStalled() {
		lost.Blame = job.BlameNobody
		lost.Cause = fmt.Sprintf("lost %s, since %s was stopped or starved for as long as -host-timeout (%v)",
			b.start.Host.Name, b.router.ownName, b.watch.timeout)
	}
	b.end(lost)
}

// end reports the loss of the branch's own agent first, since that is the one to be named.
func (b *branch) end(lost AgentLost) {
	if b.hasEnded {
		return
	}
	b.hasEnded = true
	r := b.router
	r.branches = slices.DeleteFunc(r.branches, func(other *branch) bool { return other == b })
	for _, agent := range b.agents {
		if r.routes[agent] == b {
			delete(r.routes, agent)
			r.up(Address{Agent: agent}, b.lossOf(agent, lost))
		}
	}
	if r.isEmpty() {
		r.emptied()
	}
}

// lossOf returns what the loss of the branch's own agent means for one of its agents. Each on the way there may hold out for
// a whole lease after the one above it has gone.
func (b *branch) lossOf(agent AgentID, lost AgentLost) AgentLost {
	if agent == b.agent || lost.Blame == job.NoLoss {
		return lost
	}
	lost.Blame = job.BlameRelay
	if lost.TimeToLive > 0 {
		lost.TimeToLive += time.Duration(b.depths[agent]) * b.watch.lease()
	}
	return lost
}
