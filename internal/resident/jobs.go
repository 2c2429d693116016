package resident

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/kvs"
)

const (
	maxJobName   = 256
	bytesPerRank = 128 // bytesPerRank is about what a job keeps of each rank.
)

// jobs are those that nodes have joined. They decide which join belongs to which job, and bound what all jobs use together.
type jobs struct {
	loop     loop.Loop
	store    *kvs.Store
	maxJobs  int
	maxBytes int
	say      func(line string)

	byName map[string]*hostedJob
	ranks  int    // ranks counts those of all jobs that are not done, even if their names have been released.
	onIdle func() // see whenIdle
}

func newJobs(l loop.Loop, store *kvs.Store, options Options) *jobs {
	return &jobs{loop: l, store: store, maxJobs: options.MaxJobs, maxBytes: options.MaxBytes, say: options.Say, byName: map[string]*hostedJob{}}
}

// join returns the handler for the rest of a link whose first message is request. It may refuse it, and close the link.
func (js *jobs) join(l *link.Link, request Join) link.Handler {
	m := &member{link: l, request: request}
	js.admit(m)
	return m
}

// admit has a member join its job, wait for the next job of that name, or be refused.
func (js *jobs) admit(m *member) {
	h, err := js.jobFor(m.request)
	switch {
	case errors.Is(err, job.ErrWindingDown):
		h.early = append(h.early, m)
		m.reminder = js.loop.After(spec.DefaultGrace, func() { m.link.Send(msg.Remark{Text: "waiting, since " + err.Error()}) })
	case err != nil:
		m.link.Send(tcplink.Refused{Cause: fmt.Sprintf("cannot join job %.*s: %v", maxJobName, m.request.Job, err)})
		m.link.Close()
	default:
		h.add(m)
	}
}

// jobFor returns the job that a request names, which it begins if need be, and why the request cannot join it.
func (js *jobs) jobFor(request Join) (*hostedJob, error) {
	if h := js.byName[request.Job]; h != nil && h.linked == 0 && h.size != request.Size { // The earlier size was most likely mistyped.
		h.driver.Step(job.Fault{Status: msg.StatusUsage, Cause: "gave way to a job of another size"})
	}
	if h := js.byName[request.Job]; h != nil {
		return h, h.job.Admits(request.JoinRequest)
	}
	if err := js.checkRoom(request); err != nil {
		return nil, err
	}
	h := newHostedJob(js, request.Job, request.Size)
	js.byName[h.name] = h
	js.ranks += h.size
	h.driver.Step(job.Begin{})
	if err := h.job.Admits(request.JoinRequest); err != nil {
		h.driver.Step(job.Fault{Status: msg.StatusUsage})
		return nil, err
	}
	return h, nil
}

func (js *jobs) checkRoom(request Join) error {
	switch {
	case request.Job == "" || len(request.Job) > maxJobName:
		return fmt.Errorf("a name has from 1 to %d bytes", maxJobName)
	case request.Size < 1 || request.Size > spec.MaxRanks:
		return fmt.Errorf("a job has from 1 to %d ranks", spec.MaxRanks)
	case js.ranks+request.Size > js.maxBytes/bytesPerRank:
		return fmt.Errorf("the server has room for %d ranks in all (-max-bytes)", js.maxBytes/bytesPerRank)
	case js.store.Size()+spec.JobBytes > js.maxBytes:
		return errors.New(storeIsFull(js.maxBytes))
	case len(js.byName) >= js.maxJobs:
		return fmt.Errorf("the server is at its limit of %d jobs (-max-jobs)", js.maxJobs)
	}
	return nil
}

func (js *jobs) ended(h *hostedJob) {
	js.ranks -= h.size
	js.releaseName(h)
}

// releaseName passes a job's name on to those who wait for it.
func (js *jobs) releaseName(h *hostedJob) {
	if js.byName[h.name] != h {
		return
	}
	delete(js.byName, h.name)
	for _, m := range h.early {
		m.reminder.Stop()
		if !m.closed {
			js.admit(m)
		}
	}
	js.whenIdle(js.onIdle)
}

// whenIdle has fn called once, when no job is running.
func (js *jobs) whenIdle(fn func()) {
	js.onIdle = fn
	if fn != nil && len(js.byName) == 0 {
		js.onIdle = nil
		fn()
	}
}

// status calls then once every job has asked its nodes who waits in a barrier.
func (js *jobs) status(then func([]JobStatus)) {
	hosted := slices.SortedFunc(maps.Values(js.byName), func(a, b *hostedJob) int { return cmp.Compare(a.name, b.name) })
	all, left := make([]JobStatus, len(hosted)), len(hosted)
	if left == 0 {
		then(all)
	}
	for i, h := range hosted {
		h.driver.Overview(msg.Waits, func(overview job.Overview) {
			all[i] = newJobStatus(h.name, h.size, overview)
			left--
			if left == 0 {
				then(all)
			}
		})
	}
}
