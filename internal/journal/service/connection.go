package service

import (
	"bytes"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/ioloop"
)

// A connection is one rank's, once that has shown its ticket.
type connection struct {
	service    *Service
	conn       *ioloop.Conn
	rank       *node.Rank
	unanswered int
}

// Received is part of [ioloop.Handler].
func (c *connection) Received(data []byte) (used int) {
	request, length, err := journal.Decode(data)
	switch {
	case err != nil && c.rank != nil:
		c.conn.Pause()
		c.service.config.Report(msg.Violated{Proc: c.rank.Proc, Cause: err.Error()})
	case err != nil:
		c.close()
	case length == 0:
	case c.rank == nil && !c.join(request):
		c.send(journal.Message{Kind: journal.Refusal, ID: request.ID, Data: []byte("under -restart rank, a rank can join only once")})
	default:
		c.pass(request)
	}
	return length
}

func (c *connection) join(request journal.Message) bool {
	s := c.service
	r := s.tickets[request.Number]
	if request.Kind != journal.Join || r == nil {
		return false
	}
	delete(s.tickets, request.Number)
	c.rank, s.byRank[r] = r, c
	return true
}

func (c *connection) pass(request journal.Message) {
	request.Data = bytes.Clone(request.Data)
	c.service.config.Report(msg.Journaled{Proc: c.rank.Proc, Message: request})
	c.unanswered++
	if c.unanswered == journal.MaxUnanswered {
		c.conn.Pause()
	}
}

func (c *connection) send(m journal.Message) {
	c.conn.Write(m.Append(nil))
	if c.rank != nil && (m.Kind == journal.Reply || m.Kind == journal.Refusal) {
		c.unanswered--
		c.conn.Resume()
	}
}

// Closed is part of [ioloop.Handler].
func (c *connection) Closed(error) { c.close() }

func (c *connection) close() {
	c.conn.Close()
	delete(c.service.conns, c)
	delete(c.service.byRank, c.rank)
}
