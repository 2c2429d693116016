package resident

import (
	"errors"
	"io"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
)

// A member is the server's end of one pmiserv join.
type member struct {
	link    *link.Link
	request Join
	arrived time.Time
	waiting waitingRoom // waiting may hold it until it is let in.

	job  *hostedJob // nil unless it has been let in
	node int

	toldOfLostPuts bool
	isDone         bool // Its node has sent its last report.
}

// requestAt returns the request less the patience that the member has used up by waiting.
func (m *member) requestAt(now time.Time) job.JoinRequest {
	request := m.request.JoinRequest
	if request.Patience > 0 {
		request.Patience = max(request.Patience-now.Sub(m.arrived), time.Nanosecond)
	}
	return request
}

func (m *member) turnAway(answer any) {
	m.link.Send(answer)
	m.link.Close()
}

// Received is part of [link.Handler].
func (m *member) Received(message any) {
	report, isReport := message.(msg.Report)
	if !isReport || m.job == nil {
		return
	}
	if _, isDone := report.(msg.Done); isDone {
		m.isDone = true
	}
	m.job.driver.Step(job.Reported{Node: m.node, Report: report})
}

// Closed is part of [link.Handler].
func (m *member) Closed(err error) {
	if m.job == nil {
		m.waiting.remove(m)
		return
	}
	cause := "lost the pmiserv join on " + m.request.Host
	if err != nil && !errors.Is(err, io.EOF) {
		cause += ": " + err.Error()
	}
	m.job.lose(m, cause)
}
