package server

import "github.com/muster/muster/internal/msg"

// A question is a request that waits for the job's answer.
type question struct {
	session *Session
	reply   func(msg.Answer)
}

// ask passes a request on to the job, and has reply called with the answer.
func (s *Session) ask(request msg.Request, reply func(msg.Answer)) {
	request.Proc, request.ID = s.proc, s.await(reply)
	s.server.report(request)
}

func (s *Session) await(reply func(msg.Answer)) (id uint64) {
	s.blocked = true
	s.server.lastID++
	s.group.asked[s.server.lastID] = question{s, reply}
	return s.server.lastID
}

// Answer carries out the order of that name.
func (s *Server) Answer(answer msg.Answer) {
	g := s.groups[answer.Group]
	if g == nil {
		return
	}
	if q, found := g.asked[answer.ID]; found {
		delete(g.asked, answer.ID)
		q.reply(answer)
		q.session.unblock()
	}
}
