// Package service is the part of a node that passes messages of package journal between its ranks and the job. It decides nothing,
// and does nothing unless ranks may start again.
//
// Everything here belongs to the event loop.
package service

import (
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
)

// Config is what the service needs of its node and its process.
type Config struct {
	node.Core
	IO      *ioloop.Loop
	System  sys.System
	Account *limits.Account
}

// A Service is a [node.Service]. It takes only connections of its own user, and a ticket says which rank one is.
type Service struct {
	config   Config
	socket   string
	listener *ioloop.Watch // nil until a group needs it

	tickets  map[int64]*node.Rank // until they are used
	ticketOf map[*node.Rank]int64
	conns    map[*connection]bool
	byRank   map[*node.Rank]*connection
}

// New returns a service that does not listen yet.
func New(config Config) *Service {
	return &Service{
		config: config, tickets: map[int64]*node.Rank{}, ticketOf: map[*node.Rank]int64{},
		conns: map[*connection]bool{}, byRank: map[*node.Rank]*connection{},
	}
}

// Add is part of [node.Service].
func (s *Service) Add(*node.Group) error {
	if !s.config.Options.RestartsRanks || s.listener != nil {
		return nil
	}
	s.socket = "muster-journal-" + trust.NewName()
	socket, err := sys.ListenAbstract("@" + s.socket)
	if err != nil {
		return fmt.Errorf("cannot listen for the ranks' checkpoints: %w", err)
	}
	s.listener, err = s.config.IO.Watch(socket, ioloop.Readable, func(ioloop.Events) { s.accept(socket) })
	if err != nil {
		sys.Close(socket)
		return err
	}
	s.config.Account.Take(1)
	return nil
}

// Prepare is part of [node.Service].
func (s *Service) Prepare(g *node.Group, done func(error)) {
	if s.listener == nil {
		done(nil)
		return
	}
	var memory int64
	s.config.Tasks.InTurn(func() { memory = s.config.System.Memory() }, func() {
		var sharer spec.EnvSharer
		for _, p := range g.Programs {
			p.Env = sharer.Share(p.Env.Whole().WithSupplied(journal.CopyLimitVariable, copyLimit(memory, g.Neighbors)))
			p.Connections++
		}
		done(nil)
	})
}

// copyLimit gives the ranks of a host a quarter of its memory, and none more than 1 GiB.
func copyLimit(memory int64, ranks int) (mebibytes string) {
	return strconv.FormatInt(min(max(memory>>20/4/int64(max(ranks, 1)), 1), 1024), 10)
}

// RankEnv is part of [node.Service].
func (s *Service) RankEnv(r *node.Rank) spec.Env {
	if s.listener == nil {
		return nil
	}
	var ticket int64
	for ticket == 0 || s.tickets[ticket] != nil {
		ticket = int64(trust.NewTicket())
	}
	s.tickets[ticket], s.ticketOf[r] = r, ticket
	return spec.Env{fmt.Sprintf("%s=%d %s", journal.Variable, ticket, s.socket)}
}

func (s *Service) accept(listener int) {
	socket, err := sys.AcceptAbstract(listener)
	if err != nil {
		if !errors.Is(err, unix.EAGAIN) && limits.Behind(err) != "" { // Any other error is that connection's own fault.
			s.listener.Close()
			s.config.Report(msg.Broken{Cause: "cannot take a rank's connection: " + limits.Explain(err, "reached ")})
		}
		return
	}
	c := &connection{service: s}
	if _, err := sys.OwnUsersPeer(socket); err == nil {
		c.conn, _ = s.config.IO.Conn(socket, c) // The rank says that it cannot reach its job.
	}
	if c.conn == nil {
		sys.Close(socket)
		return
	}
	s.conns[c] = true
}

// Obey is part of [node.Service].
func (s *Service) Obey(order msg.Order) {
	switch order := order.(type) {
	case msg.Journaled:
		if r := s.config.Ranks.Find(order.Proc); r != nil && r.Proc == order.Proc && s.byRank[r] != nil {
			s.byRank[r].send(order.Message)
		}
	case msg.JournalNotice:
		for r, c := range s.byRank {
			if r.Proc.Group == order.Group {
				c.send(order.Notice)
			}
		}
	}
}

// Waits is part of [node.Service].
func (*Service) Waits() []msg.Wait { return nil }

// RankEnded is part of [node.Service]. What the rank has sent and has had no reply to may be lost.
func (s *Service) RankEnded(r *node.Rank) {
	if c := s.byRank[r]; c != nil {
		c.close()
	}
	if ticket := s.ticketOf[r]; s.tickets[ticket] == r {
		delete(s.tickets, ticket)
	}
	delete(s.ticketOf, r)
}

// Close is part of [node.Service].
func (s *Service) Close(done func()) {
	for c := range s.conns {
		c.close()
	}
	if s.listener != nil {
		s.listener.Close()
	}
	done()
}
