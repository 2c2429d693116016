// Package tunnel carries connections over a link, so that a socket on one host leads to a process on another.
//
// It has no flow control of its own, so it is only for a protocol that bounds what it sends. Everything here belongs to the loop.
package tunnel

import (
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// A Piece is some bytes of one connection. Its first, which has none, opens the connection.
type Piece struct {
	ID    int
	Data  []byte
	IsEnd bool
}

// An End is one of the two ends of a tunnel. Connections enter at one, and come out at the other.
type End struct {
	Loop *ioloop.Loop
	Send func(Piece) // takes a piece to the other end, and keeps nothing of it
	// Arrived takes over the socket of a connection that has entered at the other end. It is nil at the entrance.
	Arrived func(socket int)

	conns  map[int]*ioloop.Conn
	lastID int
}

// Enter takes over a socket, even if it fails.
func (e *End) Enter(socket int) {
	e.lastID++
	e.Send(Piece{ID: e.lastID})
	e.serve(e.lastID, socket)
}

// Receive takes what the other end has sent.
func (e *End) Receive(piece Piece) {
	conn := e.conns[piece.ID]
	switch {
	case e.Arrived != nil && piece.ID > e.lastID:
		e.lastID = piece.ID
		e.comeOut(piece.ID)
	case conn == nil:
	case piece.IsEnd:
		conn.Close()
		delete(e.conns, piece.ID)
	default:
		conn.Write(piece.Data)
	}
}

// Close ends all connections at this end.
func (e *End) Close() {
	for _, conn := range e.conns {
		conn.Close()
	}
	clear(e.conns)
}

func (e *End) comeOut(id int) {
	pair, err := sys.StreamPair()
	if err != nil {
		e.Send(Piece{ID: id, IsEnd: true})
		return
	}
	e.serve(id, pair[0])
	e.Arrived(pair[1])
}

func (e *End) serve(id, socket int) {
	conn, err := e.Loop.Conn(socket, carrier{e, id})
	if err != nil {
		sys.Close(socket)
		e.Send(Piece{ID: id, IsEnd: true})
		return
	}
	if e.conns == nil {
		e.conns = map[int]*ioloop.Conn{}
	}
	e.conns[id] = conn
}

// A carrier is the [ioloop.Handler] of one connection.
type carrier struct {
	end *End
	id  int
}

func (c carrier) Received(data []byte) int {
	c.end.Send(Piece{ID: c.id, Data: data})
	return len(data)
}

func (c carrier) Closed(error) {
	delete(c.end.conns, c.id)
	c.end.Send(Piece{ID: c.id, IsEnd: true})
}
