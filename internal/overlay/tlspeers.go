package overlay

import (
	"context"
	"errors"

	"github.com/muster/muster/internal/launch/callback"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/spec"
)

var errNoDescriptor = errors.New("the ranks need all the open files that the limit allows")

// tlsPeers are the [Peers] of a real agent. Each agent's port has a secret of its own, which only mpiexec and the agents that are
// to call it get. The port and the links end with the process.
type tlsPeers struct {
	process *nodehost.Process
	cluster spec.Cluster

	account   *limits.Account // nil until the first use
	types     link.Types      // likewise
	broadcast link.Broadcast
}

// reserve counts one descriptor, if the ranks can spare it.
func (p *tlsPeers) reserve() error {
	if p.account == nil {
		p.account, p.types = p.process.OpenAccount(), link.NewTypes(Parcel{})
		p.process.Threads.ReserveForLogins()
	}
	if p.account.Unreserved() < 1 {
		return errNoDescriptor
	}
	p.account.Take(1)
	return nil
}

func (p *tlsPeers) release() { p.account.Release(1) }

func (p *tlsPeers) connOf(l *link.Link) Conn {
	return linkConn{l, p.process.IO, p.types, &p.broadcast, p.release}
}

// Listen is part of [Peers].
func (p *tlsPeers) Listen(opened func(callback.Invitation, error), accepted func(Conn)) {
	if err := p.reserve(); err != nil {
		p.process.Loop.Defer(func() { opened(callback.Invitation{}, err) })
		return
	}
	cluster := p.cluster
	cluster.Callback = "" // That is a name of mpiexec's host.
	go func() {
		board, err := callback.NewSwitchboard(cluster)
		if err != nil {
			p.process.IO.Post(func() {
				p.release()
				opened(callback.Invitation{}, err)
			})
			return
		}
		p.process.IO.Post(func() { opened(board.Invitation, nil) })
		for call := range board.Calls {
			p.process.IO.Post(func() { p.answer(call, accepted) })
		}
	}()
}

func (p *tlsPeers) answer(call callback.Call, accepted func(Conn)) {
	if err := p.reserve(); err != nil {
		go call.Refuse(err.Error())
		return
	}
	var l *link.Link
	p.process.Loop.Go(func() { l = call.Accept() }, func() { accepted(p.connOf(l)) })
}

// Call is part of [Peers].
func (p *tlsPeers) Call(invitation callback.Invitation, done func(Conn, error)) {
	err := p.reserve()
	if err != nil {
		p.process.Loop.Defer(func() { done(nil, err) })
		return
	}
	var l *link.Link
	call := func() {
		ctx, cancel := context.WithTimeout(context.Background(), relayPatience(p.cluster.HostTimeout))
		defer cancel()
		l, err = invitation.Call(ctx, p.process.Hostname)
	}
	p.process.Loop.Go(call, func() {
		if err != nil {
			p.release()
			done(nil, err)
			return
		}
		done(p.connOf(l), nil)
	})
}
