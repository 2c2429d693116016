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

	byName  map[string]*hostedJob
	ranks   int // ranks counts those of all jobs that are not done, even if their names have been released.
	waiting waitingRoom
	failed  *failedTries

	isInJoin bool   // See [Options.IsInJoin].
	isClosed bool   // isClosed says that the server is ending, so joins are left to the next.
	onChange func() // onChange follows whatever may leave the server with nothing to do.
}

// errNoFirstRank holds a join at a server that runs inside another. Its own job's rank 0 may be about to start the next
// server, and could never do so if this one stayed for that job.
var errNoFirstRank = errors.New("its rank 0 has not come")

func newJobs(l loop.Loop, store *kvs.Store, options Options, onChange func()) *jobs {
	return &jobs{
		loop: l, store: store, maxJobs: options.MaxJobs, maxBytes: options.MaxBytes, say: options.Say,
		byName: map[string]*hostedJob{}, waiting: waitingRoom{}, failed: newFailedTries(l, options.MaxJobs, options.MaxBytes/bytesPerRank),
		isInJoin: options.IsInJoin, onChange: onChange,
	}
}

// join returns the handler for the rest of a link whose first message is request. It may refuse it, and close the link.
func (js *jobs) join(l *link.Link, request Join) link.Handler {
	m := &member{link: l, request: request, arrived: js.loop.Now(), waiting: js.waiting}
	js.admit(m)
	return m
}

// admit has a member join its job, wait for the next job of that name, hear that it is late, or be refused.
func (js *jobs) admit(m *member) {
	name := m.request.Job
	if verdict, isLate := js.failed.claim(m.request, m.arrived.Add(-m.request.Age)); isLate {
		m.turnAway(Late{verdict})
		js.onChange()
		return
	}
	if js.isClosed {
		m.link.Close()
		return
	}
	h, err := js.jobFor(m.request)
	switch {
	case errors.Is(err, job.ErrWindingDown) || errors.Is(err, errNoFirstRank):
		js.waiting.hold(m, err)
	case err != nil:
		m.turnAway(tcplink.Refused{Cause: fmt.Sprintf("cannot join job %.*s: %v", maxJobName, name, err)})
	case len(h.members) == 0:
		js.failed.nextHasBegun(name)
		h.add(m)
		js.admitWaiting(name)
	default:
		h.add(m)
	}
}

func (js *jobs) admitWaiting(name string) {
	for _, m := range js.waiting.release(name) {
		js.admit(m)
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
	if js.isInJoin && !js.waiting.bringsFirstRank(request) {
		return nil, errNoFirstRank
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
	js.admitWaiting(h.name)
	js.onChange()
}

// close sends the joins that wait, and all that come later, on to the next server.
func (js *jobs) close() {
	js.isClosed = true
	for name := range js.waiting {
		js.admitWaiting(name)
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
