package pool

import (
	"context"
	"maps"
	"slices"
	"syscall"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/ioloop"
)

// SessionEvents are what a pool has to say to a job that runs.
type SessionEvents struct {
	Signalled func(signal syscall.Signal)
	// Closed is the last call. The error is nil after [Session.End].
	Closed func(err error)
}

// A Session is a running job's link to its pool, and its [overlay.Connector]. It belongs to the loop.
type Session struct {
	*Leases
	loop   *ioloop.Loop
	link   channelLink
	events SessionEvents

	conns       map[int]*conn
	lastChannel int
	isClosed    bool
}

// NewSession is for a job that has its slots.
func (c *Client) NewSession(loop *ioloop.Loop, what spec.Job, events SessionEvents) *Session {
	s := &Session{loop: loop, link: channelLink{Link: c.link}, events: events, conns: map[int]*conn{}}
	s.Leases = &Leases{directory: c.directory, what: what, own: c.granted.Grant, send: s.link.Send, ofGroup: map[int]Granted{}}
	c.link.Attach(loop, c.types, sessionHandler{s})
	return s
}

// End gives the job's slots back.
func (s *Session) End(status int) {
	s.link.Send(Ended{Status: status})
	s.link.Close()
}

// IsClosed reports whether [SessionEvents.Closed] has been called.
func (s *Session) IsClosed() bool { return s.isClosed }

// Connect is part of [overlay.Connector]. The agents are there already.
func (s *Session) Connect(_ context.Context, hosts []spec.Host, done func(index int, conn overlay.Conn, err error)) {
	for index := range hosts {
		s.lastChannel++
		c := &conn{session: s, channel: s.lastChannel}
		s.loop.Defer(func() {
			if s.isClosed {
				done(index, nil, errPoolEnded)
				return
			}
			s.conns[c.channel] = c
			done(index, c, nil)
		})
	}
}

// A sessionHandler is the [link.Handler] of a session.
type sessionHandler struct{ *Session }

func (s sessionHandler) Received(message any) {
	switch message := message.(type) {
	case Signalled:
		s.events.Signalled(message.Signal)
	case Granted, Refused:
		s.answered(message)
	case Channel:
		s.link.receivingFrom = message.Number
	default:
		if c := s.conns[s.link.receivingFrom]; c != nil {
			c.received(message)
		}
	}
}

func (s sessionHandler) Closed(err error) {
	s.isClosed = true
	if err != nil {
		err = errPoolEnded
	}
	s.events.Closed(err)
	for _, channel := range slices.Sorted(maps.Keys(s.conns)) {
		s.conns[channel].end(overlay.AgentLost{Blame: job.NoLoss}) // Its agent kills the ranks.
	}
}
