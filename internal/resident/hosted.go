package resident

import (
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

const (
	// releaseAfter is how long a job that is being stopped keeps its name. A node with a stuck reader may take for ever.
	releaseAfter = 2 * spec.DefaultGrace
	// abandonAfter is how long a job is kept for its missing ranks when all that came have left.
	abandonAfter = 10 * time.Minute
)

// A hostedJob is a job whose nodes are its members, each at the end of a link.
type hostedJob struct {
	jobs   *jobs
	name   string
	size   int
	job    *job.Job
	driver *driver.Driver

	members   []*member // by node
	linked    int       // members whose links are open
	broadcast link.Broadcast

	reminded       int // members that have been told who is missing
	toldOfLostPuts bool
	isJudged       bool // isJudged says that the verdict is certain, and has been passed on.
	abandon        loop.Timer
	release        loop.Timer
}

func newHostedJob(js *jobs, name string, size int) *hostedJob {
	what := spec.Job{Apps: []spec.App{{Ranks: size}}, Slots: size, Grace: spec.DefaultGrace}
	h := &hostedJob{jobs: js, name: name, size: size}
	h.job = driver.NewJob(what, place.Plan{Arrival: place.Joining, LateMap: true}, js.store)
	h.driver = driver.New(js.loop, h.job, h, h)
	return h
}

// add takes in a member that the job admits.
func (h *hostedJob) add(m *member) {
	h.abandon.Stop()
	m.job = h
	m.node = len(h.members)
	h.members = append(h.members, m)
	h.linked++
	m.link.Send(Admitted{})
	h.driver.Step(job.Joined{Request: m.requestAt(h.jobs.loop.Now())})
}

// lose is for the end of a member's link, orderly or not. The job pays no heed to the loss of a node that is done.
func (h *hostedJob) lose(m *member, cause string) {
	h.members[m.node] = nil
	h.linked--
	if h.linked == 0 && !h.driver.Latest().Done {
		h.abandon = h.jobs.loop.After(abandonAfter, func() {
			h.driver.Step(job.Fault{Status: msg.StatusTimeout, Cause: "gave up on the ranks that have not come"})
		})
	}
	h.driver.Step(job.Lost{Node: m.node, Cause: cause})
	if m.isDone && m.request.AwaitsVerdict && !h.isJudged { // It has failed, and can start again only if all the others do.
		h.driver.Step(job.Fault{Status: msg.StatusInternal, Cause: cause + ", which was waiting for the job to end"})
	}
}

// Order is part of [driver.Nodes].
func (h *hostedJob) Order(node int, order msg.Order) {
	m := h.members[node]
	if m == nil {
		return
	}
	if fence, isFence := order.(msg.FenceDone); isFence && fence.Failure == msg.PutFailure(kvs.ErrFull) {
		h.tellOfLostPuts(m)
	}
	h.broadcast.Send(m.link, order)
}

// Forget is part of [driver.Nodes]. A job that is joined never restarts.
func (h *hostedJob) Forget() {}

// tellOfLostPuts tells each member once, since MPI libraries ignore a barrier's error and then fail over the missing values.
func (h *hostedJob) tellOfLostPuts(m *member) {
	text := "some of its puts were lost, since " + storeIsFull(h.jobs.maxBytes)
	if !h.toldOfLostPuts {
		h.toldOfLostPuts = true
		h.Say(text)
	}
	if !m.toldOfLostPuts {
		m.toldOfLostPuts = true
		m.link.Send(msg.Remark{Text: text})
	}
}

// Say is part of [driver.Observer].
func (h *hostedJob) Say(line string) { h.jobs.say("job " + h.name + ": " + line) }

// Stepped is part of [driver.Observer].
func (h *hostedJob) Stepped(before, after job.Effects) {
	if after.MissingNotice != "" {
		h.remind(after.MissingNotice)
	}
	if verdict, isCertain := h.job.Verdict(); isCertain && !h.isJudged {
		h.judged(verdict)
	}
	if after.Done && !before.Done {
		h.abandon.Stop()
		h.release.Stop()
		h.job.Close()
		h.jobs.ended(h)
	}
}

// judged passes the verdict on: to the members that wait for it, and for the ranks that have yet to come.
func (h *hostedJob) judged(verdict job.Verdict) {
	h.isJudged = true
	h.release = h.jobs.loop.After(releaseAfter, func() { h.jobs.releaseName(h) })
	for _, m := range h.members {
		if m != nil && m.request.AwaitsVerdict {
			m.link.Send(Ended{verdict})
		}
	}
	if missing := h.job.MissingRanks(); len(missing) > 0 {
		h.jobs.failed.add(h.name, h.size, missing, verdict)
	}
}

// remind tells each member once that it is waiting, and for whom.
func (h *hostedJob) remind(text string) {
	for _, m := range h.members[h.reminded:] {
		if m != nil {
			m.link.Send(msg.Remark{Text: text})
		}
	}
	h.reminded = len(h.members)
}
