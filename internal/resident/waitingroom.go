package resident

import (
	"slices"

	"github.com/muster/muster/internal/job"
)

// A waitingRoom has the members whose jobs cannot begin yet, by the job's name and in the order of their coming.
type waitingRoom map[string][]*member

// hold keeps a member, and tells it why.
func (w waitingRoom) hold(m *member, cause error) {
	w[m.request.Job] = append(w[m.request.Job], m)
	m.link.Send(Held{Cause: cause.Error()})
}

// release hands back all who wait for a job of that name.
func (w waitingRoom) release(name string) []*member {
	members := w[name]
	delete(w, name)
	return members
}

// remove does nothing for a member that is not held.
func (w waitingRoom) remove(gone *member) {
	name := gone.request.Job
	w[name] = slices.DeleteFunc(w[name], func(m *member) bool { return m == gone })
	if len(w[name]) == 0 {
		delete(w, name)
	}
}

// bringsFirstRank reports whether rank 0 of a job is sure to be here with this request. Joins that take any rank leave it to
// one that may yet ask for it, until they can fill the job.
func (w waitingRoom) bringsFirstRank(request Join) bool {
	if request.First != job.AnyRank && !slices.ContainsFunc(w[request.Job], takesAnyRank) {
		return request.First == 0
	}
	ranks := request.Count
	for _, m := range w[request.Job] {
		ranks += m.request.Count
	}
	return request.First == 0 || ranks >= request.Size
}

func takesAnyRank(m *member) bool { return m.request.First == job.AnyRank }
