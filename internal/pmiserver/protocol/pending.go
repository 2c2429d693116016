package protocol

import (
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
	"github.com/muster/muster/wire"
)

// maxTagged is how many tagged requests of one connection may wait for their replies.
const maxTagged = 1024

// A reply sends the outcome of a request, in that request's form.
type reply func(msg.Answer)

// A pending request has been taken in, and is answered later.
type pending struct {
	session *Session
	tagged  bool // it holds up no other
	reply   reply
	since   time.Time // only for a barrier
}

// postpone makes the request that is being served pending. If it reports false, the request has been refused.
func (s *Session) postpone(reply reply) (p pending, ok bool) {
	switch {
	case !s.servingTagged:
		s.blocked = true
	case s.tagged == maxTagged:
		reply(msg.Answer{Failure: "too_many_pending_requests"})
		return p, false
	default:
		s.tagged++
	}
	return pending{session: s, tagged: s.servingTagged, reply: reply}, true
}

func (p pending) finish(answer msg.Answer) {
	p.reply(answer)
	if p.tagged {
		p.session.tagged--
		return
	}
	p.session.blocked, p.session.firstWaits = false, false
	p.session.conn.Resume()
}

// ask passes a request on to the job.
func (s *Session) ask(request msg.Request, reply reply) {
	id, ok := s.await(reply)
	if ok {
		request.Proc, request.ID = s.proc, id
		s.server.report(request)
	}
}

func (s *Session) askOfName(request *wire.Message, serviceField string, op msg.Op, reply reply) {
	service, _ := request.Get(serviceField)
	port, _ := request.Get("port")
	if len(service) == 0 || (op == msg.OpPublish && len(port) == 0) {
		reply(msg.Answer{Failure: badRequest})
		return
	}
	s.ask(msg.Request{Op: op, Pair: kvs.Pair{Key: string(service), Value: string(port)}}, reply)
}

func (s *Session) askToSpawn(request msg.Spawn, reply reply) {
	id, ok := s.await(reply)
	if ok {
		request.Proc, request.ID = s.proc, id
		s.server.report(request)
	}
}

// await returns the ID under which the job's answer will reach reply. If it reports false, the request has been refused.
func (s *Session) await(reply reply) (id msg.RequestID, ok bool) {
	p, ok := s.postpone(reply)
	if !ok {
		return id, false
	}
	s.server.lastID++
	id = msg.RequestID{Service: msg.PMI, Number: s.server.lastID}
	s.group.asked[id] = p
	return id, true
}

// Answer carries out the order of that name.
func (s *Server) Answer(answer msg.Answer) {
	g := s.groups[answer.Group]
	if g == nil {
		return
	}
	if p, found := g.asked[answer.ID]; found {
		delete(g.asked, answer.ID)
		p.finish(answer)
	}
}
