package resident

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
)

// lastMessagesTime is how long a server that has run its last job waits for its clients to take their last messages.
const lastMessagesTime = 3 * time.Second

// A Farewell says how the server of a join -serve ends. If the join's job has failed before all its ranks had come, the server
// stays to tell them. They would otherwise wait for the next try's server, and join that try.
type Farewell struct {
	Job   string
	Until time.Time         // Until is when it stops staying for them. Zero leaves that to [rememberFor].
	Say   func(line string) // Say must not block.

	isAnnounced bool
}

// StopWhenIdle makes Run return once no job is running, and the farewell is over. Any goroutine may call it.
func (s *Server) StopWhenIdle(farewell Farewell) {
	s.loop.Post(func() {
		s.farewell = &farewell
		s.stopIfIdle()
	})
}

// FailedStart returns the verdict of a job that has failed before all its ranks had come. It is for after Run has returned.
func (s *Server) FailedStart(name string) (verdict job.Verdict, hasFailed bool) {
	if try := s.jobs.failed.byName[name]; try != nil {
		return try.verdict, true
	}
	return verdict, false
}

func (s *Server) stopIfIdle() {
	if s.farewell == nil || s.isStopping || len(s.jobs.byName) > 0 || s.staysForLateRanks() {
		return
	}
	s.isStopping = true
	_ = s.stopListening() // Run returns the error.
	s.jobs.close()
	s.loop.After(lastMessagesTime, s.loop.Stop)
	s.stopIfNoClientIsLeft()
}

func (s *Server) staysForLateRanks() bool {
	f := s.farewell
	if f.Until.IsZero() {
		f.Until = time.Now().Add(rememberFor)
	}
	expected, left := s.jobs.failed.expected(f.Job), time.Until(f.Until)
	if len(expected) == 0 || left <= 0 {
		return false
	}
	if !f.isAnnounced {
		f.isAnnounced = true
		left = min(left, rememberFor)
		f.Say(fmt.Sprintf("job %s: serving for up to %v more, to tell %s that it has failed", f.Job, left.Round(time.Second), msg.NameRanks(0, expected)))
		s.loop.After(left, s.stopIfIdle)
	}
	return true
}

func (s *Server) stopIfNoClientIsLeft() {
	if s.isStopping && len(s.clients) == 0 {
		s.loop.Stop()
	}
}
