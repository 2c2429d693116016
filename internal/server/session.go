package server

import (
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/wire"
)

// maxQueued is how much input may wait behind an unanswered request before its connection is no longer read.
const maxQueued = 256 << 10

// A Conn is a rank's connection. [ioloop.Conn] has the contract of its methods.
type Conn interface {
	Write(data []byte)
	Pause()
	Resume()
}

// A Session is one connection of one rank.
type Session struct {
	server *Server
	group  *group
	proc   msg.Proc
	conn   Conn

	decoder wire.Decoder
	inited  bool
	closed  bool
	spawn   *spawnRequest // of which some blocks have come

	// While a reply is due, later requests stay unused in the connection, so that replies keep their order.
	blocked   bool
	lookahead wire.Decoder
	looked    int // bytes of them that have been searched for an abort
}

// Open starts a session for a rank of a group that has been added. A rank has at most one at a time.
func (s *Server) Open(proc msg.Proc, conn Conn) *Session {
	return &Session{server: s, group: s.groups[proc.Group], proc: proc, conn: conn}
}

// Received serves the first request in data and returns its length, or 0 if it is incomplete or has to wait.
func (s *Session) Received(data []byte) (used int) {
	if s.closed {
		return len(data)
	}
	if s.blocked {
		s.lookForAbort(data)
		return 0
	}
	request, length, err := s.decoder.Decode(data)
	if err != nil {
		s.violate(err)
	} else if request != nil {
		s.trace("request", data[:length])
		s.serveV1(request)
		if s.looked -= length; s.looked < 0 {
			s.lookahead, s.looked = wire.Decoder{}, 0
		}
	}
	return length
}

// IsInited reports whether the rank is between init and finalize.
func (s *Session) IsInited() bool { return s.inited }

// Close ends the session, because its connection or its rank is gone.
func (s *Session) Close() {
	if s.inited && !s.closed {
		s.server.report(msg.Disconnected{Proc: s.proc})
	}
	s.closed = true
	s.group.barrier.withdraw(s)
}

func (s *Session) lookForAbort(queued []byte) {
	for !s.closed {
		request, length, err := s.lookahead.Decode(queued[s.looked:])
		switch {
		case err != nil:
			s.violate(err)
		case request == nil:
			if len(queued) > maxQueued {
				s.conn.Pause()
			}
			return
		case string(request.Cmd) == "abort":
			s.abortV1(request)
		}
		s.looked += length
	}
}

func (s *Session) unblock() {
	s.blocked = false
	s.conn.Resume()
}

// endWith makes a report that ends the job. The connection stays open, or the rank would fail in a second way.
func (s *Session) endWith(report msg.Report) {
	s.server.report(report)
	s.closed = true
	s.conn.Pause()
}

func (s *Session) violate(err error) {
	s.endWith(msg.Violated{Proc: s.proc, Cause: err.Error()})
}

func (s *Session) init() {
	s.inited = true
	s.server.report(msg.Inited{Proc: s.proc})
}

func (s *Session) finalize() {
	s.inited = false
	s.server.report(msg.Finalized{Proc: s.proc})
}

// send finishes a reply that was begun in the server's buffer.
func (s *Session) send(reply wire.Builder) {
	data := reply.End()
	s.server.buffer = data[:0]
	if !s.closed {
		s.trace("reply", data)
		s.conn.Write(data)
	}
}

func (s *Session) trace(what string, message []byte) {
	if s.server.log.IsTrace() {
		s.server.log.Trace(what, "group", s.proc.Index, "rank", s.proc.Rank, "text", hclog.Quote(message))
	}
}
