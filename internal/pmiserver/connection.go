package pmiserver

import (
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/pmiserver/protocol"
	"github.com/muster/muster/internal/sys"
)

// A Conn is a rank's socket. [ioloop.Conn] has the contract of its methods.
type Conn interface {
	protocol.Conn
	Drain()
	Close()
}

// A Connection is a rank's socket with its session. It is the socket's handler, or that passes everything on to it.
type Connection struct {
	service *Service
	rank    *node.Rank
	conn    Conn
	session *protocol.Session
	closed  func() // is called when it closes, for whatever reason
}

// Connect serves a rank that has no connection, and whose group is not retired.
func (s *Service) Connect(r *node.Rank, conn Conn) *Connection {
	c := &Connection{service: s, rank: r, closed: func() {}}
	c.open(conn)
	return c
}

// ServeSocket takes over the node's end of the socket that a rank was forked with, even if it fails.
func (s *Service) ServeSocket(r *node.Rank, socket int) error {
	if s.groups[r.Proc.Group] == nil { // It was retired while the rank was starting.
		sys.Close(socket)
		return nil
	}
	c := &Connection{service: s, rank: r, closed: func() {}}
	conn, err := s.config.IO.Conn(socket, c)
	if err != nil {
		sys.Close(socket)
		return err
	}
	c.open(conn)
	return nil
}

func (c *Connection) open(conn Conn) {
	c.conn = conn
	c.session = c.service.server.Open(c.rank.Proc, conn)
	c.service.connections[c.rank] = c
}

// Received is part of [ioloop.Handler].
func (c *Connection) Received(data []byte) int { return c.session.Received(data) }

// OwesReplies is part of [ioloop.Replier].
func (c *Connection) OwesReplies(isPeerSure bool) bool { return c.session.OwesReplies(isPeerSure) }

// Closed is part of [ioloop.Handler].
func (c *Connection) Closed(error) { c.Close() }

// Close closes the socket and the session. A second call does nothing.
func (c *Connection) Close() {
	if c.service.connections[c.rank] != c {
		return
	}
	delete(c.service.connections, c.rank)
	c.conn.Close()
	c.session.Close()
	c.closed()
}
