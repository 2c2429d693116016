package resident

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/kvs"
)

const (
	maxJobName   = 256
	bytesPerRank = 128 // about what a job keeps of each
	// releaseAfter is how long a job that is being stopped keeps its name. A node with a stuck reader may take for ever.
	releaseAfter = 2 * spec.DefaultGrace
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

	ranks, maxBytes int
}

// A hosted job has a link to each node.
type hosted struct {
	driver.Driver
	links            []*link.Link // by node; nil once closed
	linked           int
	broadcast        link.Broadcast
	size             int
	reminded         int          // links
	warned           map[int]bool // by node: has it heard that puts were lost
	early            []*member    // of the next job of this name
	abandon, release *ioloop.Timer
}

func newJobs(loop *ioloop.Loop, store *kvs.Store, limit, maxBytes int, say func(line string)) *jobs {
	return &jobs{loop: loop, store: store, limit: limit, maxBytes: maxBytes, say: say, byName: map[string]*hosted{}}
}

// join returns the handler for the rest of a link whose first message is request. It may refuse it, and close the link.
func (js *jobs) join(l *link.Link, request Join) link.Handler {
	m := &member{link: l, request: request}
	js.seat(m)
	return m
}

func (js *jobs) seat(m *member) {
	switch h, err := js.admit(m.request); {
	case errors.Is(err, job.ErrWindingDown):
		h.early = append(h.early, m)
		m.reminder = js.loop.After(spec.DefaultGrace, func() { m.link.Send(msg.Remark{Text: "waiting, since " + err.Error()}) })
	case err != nil:
		m.link.Send(tcplink.Refused{Cause: fmt.Sprintf("cannot join job %.*s: %v", maxJobName, m.request.Job, err)})
		m.link.Close()
	default:
		h.abandon.Stop()
		m.hosted, m.node, h.links = h, len(h.links), append(h.links, m.link)
		h.linked++
		h.Step(job.Joined{Request: m.request.JoinRequest})
	}
}

func (js *jobs) admit(request Join) (*hosted, error) {
	if h := js.byName[request.Job]; h != nil && h.linked == 0 && h.size != request.Size { // most likely a slip of the finger
		h.Step(job.Fault{Status: msg.StatusUsage, Cause: "gave way to a job of another size"})
	}
	h := js.byName[request.Job]
	switch {
	case h != nil:
		return h, h.Job.Admits(request.JoinRequest)
	case request.Job == "" || len(request.Job) > maxJobName:
		return nil, fmt.Errorf("a name has from 1 to %d bytes", maxJobName)
	case request.Size < 1 || request.Size > spec.MaxRanks:
		return nil, fmt.Errorf("a job has from 1 to %d ranks", spec.MaxRanks)
	case js.ranks+request.Size > js.maxBytes/bytesPerRank:
		return nil, fmt.Errorf("the server has room for %d ranks in all (-max-bytes)", js.maxBytes/bytesPerRank)
	case js.store.Size()+spec.JobBytes > js.maxBytes:
		return nil, errors.New(storeIsFull(js.maxBytes))
	case len(js.byName) >= js.limit:
		return nil, fmt.Errorf("the server is at its limit of %d jobs (-max-jobs)", js.limit)
	}
	h = js.begin(request.Job, request.Size)
	if err := h.Job.Admits(request.JoinRequest); err != nil {
		h.Step(job.Fault{Status: msg.StatusUsage})
		return nil, err
	}
	return h, nil
}

func (js *jobs) begin(name string, size int) *hosted {
	js.lastID++
	what := spec.Job{Apps: []spec.App{{Ranks: size}}, Slots: size, Grace: spec.DefaultGrace, Namespace: trust.NewNamespace()}
	h := &hosted{size: size}
	js.ranks += size
	h.Driver = driver.Driver{
		Loop: js.loop, Job: job.New(js.lastID, driver.SpaceName(), what, place.Plan{Arrival: place.Joining, LateMap: true}, js.store),
		Say: func(line string) { js.say("job " + name + ": " + line) },
		Order: func(node int, order msg.Order) {
			if _, isStop := order.(msg.Stop); isStop && h.release == nil {
				h.release = js.loop.After(releaseAfter, func() { js.release(name, h) })
			}
			if fence, isFence := order.(msg.FenceDone); isFence && fence.Failure == msg.PutFailure(kvs.ErrFull) {
				h.warnOfLoss(node, js.maxBytes)
			}
			if h.links[node] != nil {
				h.broadcast.Send(h.links[node], order)
			}
		},
		Stepped: func(before, after job.Effects) {
			if after.Reminder != "" {
				h.remind(after.Reminder)
			}
			if after.Done && !before.Done {
				js.end(name, h)
			}
		},
	}
	js.byName[name] = h
	h.Step(job.Begin{})
	return h
}

// remind tells each node once that it is waiting, and for whom.
func (h *hosted) remind(text string) {
	for ; h.reminded < len(h.links); h.reminded++ {
		if l := h.links[h.reminded]; l != nil {
			l.Send(msg.Remark{Text: text})
		}
	}
}

// warnOfLoss tells each node once, since MPI libraries ignore a barrier's error and then fail over the missing values.
func (h *hosted) warnOfLoss(node, maxBytes int) {
	text := "some of its puts were lost, since " + storeIsFull(maxBytes)
	if h.warned == nil {
		h.warned = map[int]bool{}
		h.Say(text)
	}
	if l := h.links[node]; l != nil && !h.warned[node] {
		h.warned[node] = true
		l.Send(msg.Remark{Text: text})
	}
}

func (js *jobs) end(name string, h *hosted) {
	h.abandon.Stop()
	h.release.Stop()
	h.Job.Close()
	js.ranks -= h.size
	js.release(name, h)
}

// release passes a job's name on to those who wait for it.
func (js *jobs) release(name string, h *hosted) {
	if js.byName[name] != h {
		return
	}
	delete(js.byName, name)
	for _, m := range h.early {
		if m.reminder.Stop(); !m.closed {
			js.seat(m)
		}
	}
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
		status.Ranks, status.Missing, status.Barriers = listed(status.Ranks), listed(status.Missing), listed(status.Barriers)
		for i, b := range status.Barriers {
			status.Barriers[i].Waiting, status.Barriers[i].Awaited = listed(b.Waiting), listed(b.Awaited)
		}
		all = append(all, status)
	}
	return all
}

// listed keeps an empty list from being null in JSON.
func listed[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// A member is the handler of a node's link.
type member struct {
	*hosted  // nil unless it has been let in
	node     int
	link     *link.Link
	request  Join
	reminder *ioloop.Timer
	closed   bool
}

func (m *member) Received(message any) {
	if report, isReport := message.(msg.Report); isReport && m.hosted != nil {
		m.Step(job.Reported{Node: m.node, Report: report})
	}
}

func (m *member) Closed(err error) {
	if m.closed = true; m.hosted == nil {
		return
	}
	m.links[m.node] = nil
	if m.linked--; m.linked == 0 && !m.IsDone() {
		m.abandon = m.Loop.After(abandonAfter, func() {
			m.Step(job.Fault{Status: msg.StatusTimeout, Cause: "gave up on the ranks that have not come"})
		})
	}
	cause := "lost the pmiserv join on " + m.request.Host
	if err != nil && !errors.Is(err, io.EOF) {
		cause += ": " + err.Error()
	}
	m.Step(job.Lost{Node: m.node, Cause: cause})
}
