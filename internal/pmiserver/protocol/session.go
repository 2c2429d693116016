package protocol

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
	PassesFiles() bool
	WriteFiles(data []byte, fds []int) bool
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

	lastSegment int // the serial number of the newest that it has been sent

	servingTagged bool // the request that is being served is tagged
	tagged        int  // how many tagged requests are pending

	// While an untagged request is pending, the next stays unused in the connection, so that replies keep their order.
	blocked      bool
	firstWaits   bool // that next one has come
	lookahead    wire.Decoder
	willFinalize bool // A finalize is among the requests that wait.
	looked       int  // bytes from it on that have been searched for an abort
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
	if s.firstWaits {
		s.lookForAbort(data)
		return 0
	}
	request, length, err := s.decoder.Decode(data)
	if err != nil {
		s.violate(err)
	}
	if request == nil {
		return 0
	}
	s.servingTagged = isTagged(request)
	if s.blocked && !s.servingTagged {
		s.firstWaits = true
		s.lookForAbort(data)
		return 0
	}
	s.looked -= length
	if s.looked < 0 {
		s.lookahead, s.looked = wire.Decoder{}, 0
	}
	s.trace("request", data[:length])
	if request.Framed {
		s.serveV2(request)
	} else {
		s.serveV1(request)
	}
	return length
}

func isTagged(request *wire.Message) (tagged bool) {
	if request.Framed {
		_, tagged = request.Get("thrid")
	} else if string(request.Cmd) == "barrier_in" {
		_, tagged = request.Get("group")
	}
	return tagged
}

// AllowFrames is for a connection whose PMI-2 init was answered before its session was opened.
func (s *Session) AllowFrames() { s.decoder.Frames = true }

// IsInited reports whether the rank is between init and finalize.
func (s *Session) IsInited() bool { return s.inited }

// OwesReplies is for a rank that sends no more, as [ioloop.Replier] has it. Over TCP that is also how a death looks, and it
// must not go unnoticed for as long as a barrier stands. So there the rank must have said all that it has to.
func (s *Session) OwesReplies(isPeerSure bool) bool {
	return !s.closed && (s.blocked || s.tagged > 0) && (isPeerSure || s.willFinalize)
}

// Close ends the session, because its connection or its rank is gone.
func (s *Session) Close() {
	if s.inited && !s.closed {
		s.server.report(msg.Disconnected{Proc: s.proc})
	}
	s.closed = true
	s.leaveBarriers()
}

func (s *Session) lookForAbort(queued []byte) {
	s.lookahead.Frames = s.decoder.Frames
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
			s.abort(request)
		case string(request.Cmd) == "finalize":
			s.willFinalize = true
		}
		s.looked += length
	}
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
	s.inited, s.lastSegment = true, 0
	s.server.report(msg.Inited{Proc: s.proc})
}

func (s *Session) finalize() {
	s.inited, s.willFinalize = false, false
	s.server.report(msg.Finalized{Proc: s.proc})
}

func (s *Session) abort(request *wire.Message) {
	code, given := request.Int("exitcode")
	if !given {
		code = 1
	}
	// Slurm's client exits with its flag, of which it sends only whether it is 0.
	isWorld, hasFlag := request.Get("isworld")
	codeFollows := hasFlag && !given
	if codeFollows && string(isWorld) == "FALSE" {
		code = 0
	}
	text, given := request.Get("message")
	if !given {
		text, _ = request.Get("msg") // Slurm's client
	}
	s.endWith(msg.Aborted{Proc: s.proc, Code: code, Text: string(text), CodeFollows: codeFollows})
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
		s.server.log.Trace(what, "group", s.proc.Group, "rank", s.proc.Rank, "text", hclog.Quote(message))
	}
}
