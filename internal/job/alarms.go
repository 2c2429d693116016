package job

import (
	"slices"
	"sort"
	"time"
)

// An alarm is something that a part of the job wants to do later. The zero value is not set.
type alarm struct {
	at   time.Time
	ring func()
}

func (a *alarm) isSet() bool { return a.ring != nil }

// alarms is all that an attempt wants to do later, and the only source of [Effects.Wake].
//
// Invariant: an alarm is in the queue exactly while it is set. The queue is in the order of time, and then of setting.
type alarms struct {
	step  *step
	queue []*alarm
}

// set replaces any earlier setting of the alarm.
func (as *alarms) set(a *alarm, at time.Time, ring func()) {
	as.cancel(a)
	a.at, a.ring = at, ring
	place := sort.Search(len(as.queue), func(i int) bool { return as.queue[i].at.After(at) })
	as.queue = slices.Insert(as.queue, place, a)
}

func (as *alarms) setAfter(a *alarm, delay time.Duration, ring func()) {
	as.set(a, as.step.now.Add(delay), ring)
}

func (as *alarms) cancel(a *alarm) {
	if a.isSet() {
		place := slices.Index(as.queue, a)
		as.queue = slices.Delete(as.queue, place, place+1)
		a.ring = nil
	}
}

// ringNow rings an alarm, whatever its time. It does nothing to one that is not set.
func (as *alarms) ringNow(a *alarm) {
	if ring := a.ring; ring != nil {
		as.cancel(a)
		ring()
	}
}

// ringNextDue rings the first alarm if its time has come, and reports whether it has.
func (as *alarms) ringNextDue() bool {
	if len(as.queue) == 0 || as.queue[0].at.After(as.step.now) {
		return false
	}
	as.ringNow(as.queue[0])
	return true
}

// next returns the time of the first alarm, or zero if there is none.
func (as *alarms) next() time.Time {
	if len(as.queue) == 0 {
		return time.Time{}
	}
	return as.queue[0].at
}
