package resident

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/run"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/kvs"
)

const (
	maxJobName = 256
	// abandonAfter is how long a job is kept for its missing ranks when all that came have left.
	abandonAfter = 10 * time.Minute
)

// jobs are those that nodes have joined.
type jobs struct {
	loop   *ioloop.Loop
	store  *kvs.Store
	limit  int
	say    func(line string)
	byName map[string]*hosted
	lastID msg.JobID
	onIdle func()
}

// A hosted job has a link to each node.
type hosted struct {
	run.Driver
	links   []*link.Link // by node; nil once closed
	linked  int
	abandon *ioloop.Timer
}

func newJobs(loop *ioloop.Loop, store *kvs.Store, limit int, say func(line string)) *jobs {
	return &jobs{loop: loop, store: store, limit: limit, say: say, byName: map[string]*hosted{}}
}

// join returns the handler for the rest of a link whose first message is request. It may refuse it, and close the link.
func (js *jobs) join(l *link.Link, request msg.Join) link.Handler {
	h, err := js.admit(request)
	if err != nil {
		l.Send(msg.Refused{Cause: fmt.Sprintf("cannot join job %.*s: %v", maxJobName, request.Job, err)})
		l.Close()
		return member{}
	}
	h.abandon.Stop()
	h.links = append(h.links, l)
	h.linked++
	h.Step(job.Joined{Request: request})
	return member{h, len(h.links) - 1, request.Host}
}

func (js *jobs) admit(request msg.Join) (*hosted, error) {
	h := js.byName[request.Job]
	switch {
	case h != nil:
		return h, h.Job.Admits(request)
	case request.Job == "" || len(request.Job) > maxJobName:
		return nil, fmt.Errorf("a name has from 1 to %d bytes", maxJobName)
	case request.Size < 1 || request.Size > spec.MaxRanks:
		return nil, fmt.Errorf("a job has from 1 to %d ranks", spec.MaxRanks)
	case len(js.byName) >= js.limit:
		return nil, fmt.Errorf("the server is at its limit of %d jobs (-max-jobs)", js.limit)
	}
	h = js.begin(request.Job, request.Size)
	if err := h.Job.Admits(request); err != nil {
		h.Step(job.Fault{Status: msg.StatusUsage})
		return nil, err
	}
	return h, nil
}

func (js *jobs) begin(name string, size int) *hosted {
	js.lastID++
	what := spec.Job{Apps: []spec.App{{Ranks: size}}, Grace: spec.DefaultGrace}
	h := new(hosted)
	h.Driver = run.Driver{
		Loop: js.loop, Job: job.New(js.lastID, run.SpaceName(), what, place.Plan{Arrival: place.Joining, LateMap: true}, js.store),
		Say: func(line string) { js.say("job " + name + ": " + line) },
		Order: func(node int, order msg.Order) {
			if h.links[node] != nil {
				h.links[node].Send(order)
			}
		},
		Stepped: func(before, after job.Effects) {
			if after.Done && !before.Done {
				js.end(name, h)
			}
		},
	}
	js.byName[name] = h
	h.Step(job.Begin{})
	return h
}

func (js *jobs) end(name string, h *hosted) {
	h.abandon.Stop()
	h.Job.Close()
	delete(js.byName, name)
	js.whenIdle(js.onIdle)
}

// whenIdle has fn called once, when no job is running.
func (js *jobs) whenIdle(fn func()) {
	if js.onIdle = fn; fn != nil && len(js.byName) == 0 {
		js.onIdle = nil
		fn()
	}
}

func (js *jobs) status() []msg.JobStatus {
	var all []msg.JobStatus
	for _, name := range slices.Sorted(maps.Keys(js.byName)) {
		status := js.byName[name].Job.Status()
		status.Name = name
		all = append(all, status)
	}
	return all
}

// A member is the handler of a node's link. The zero value is that of one that was refused.
type member struct {
	*hosted
	node int
	host string
}

func (m member) Received(message any) {
	if report, isReport := message.(msg.Report); isReport && m.hosted != nil {
		m.Step(job.Reported{Node: m.node, Report: report})
	}
}

func (m member) Closed(err error) {
	if m.hosted == nil {
		return
	}
	m.links[m.node] = nil
	if m.linked--; m.linked == 0 && !m.IsDone() {
		m.abandon = m.Loop.After(abandonAfter, func() {
			m.Step(job.Fault{Status: msg.StatusTimeout, Cause: "gave up on the ranks that have not come"})
		})
	}
	cause := "lost the pmiserv join on " + m.host
	if err != nil && !errors.Is(err, io.EOF) {
		cause += ": " + err.Error()
	}
	m.Step(job.Lost{Node: m.node, Cause: cause})
}
