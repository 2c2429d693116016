package pool

import (
	"fmt"
	"time"
)

// A tally counts jobs, and adds up how long slots have been there and in use.
type tally struct {
	jobs, failures int

	slots, inUse      int
	since             time.Time
	offered, occupied float64 // in seconds of one slot, until since
}

func (t *tally) count(hasSucceeded bool) {
	t.jobs++
	if !hasSucceeded {
		t.failures++
	}
}

// offer and use take a change in the number of slots.
func (t *tally) offer(slots int) {
	t.catchUp()
	t.slots += slots
}

func (t *tally) use(slots int) {
	t.catchUp()
	t.inUse += slots
}

func (t *tally) catchUp() {
	now := time.Now()
	seconds := now.Sub(t.since).Seconds()
	t.offered += seconds * float64(t.slots)
	t.occupied += seconds * float64(min(t.inUse, t.slots))
	t.since = now
}

// Summary returns the line for -summary.
func (s *Server) Summary() string {
	t := &s.tally
	t.catchUp()
	jobs, busy := fmt.Sprint(t.jobs, " jobs"), 0.0
	if t.jobs == 1 {
		jobs = "1 job"
	}
	if t.offered > 0 {
		busy = 100 * t.occupied / t.offered
	}
	return fmt.Sprintf("the pool had %s, of which %d failed; its slots were %.0f%% busy", jobs, t.failures, busy)
}
