package simulation

import (
	"container/heap"
	"math/rand/v2"
	"time"
)

// A clock is the made-up time, and all that is yet to happen in it.
type clock struct {
	random *rand.Rand
	now    time.Time
	agenda agenda
	added  int
}

type happening struct {
	at     time.Time
	serial int // orders those of one moment
	do     func()
}

// at schedules a call. It is cancelled by setting its do to nil.
func (c *clock) at(moment time.Time, do func()) *happening {
	c.added++
	h := &happening{at: later(moment, c.now), serial: c.added, do: do}
	heap.Push(&c.agenda, h)
	return h
}

// within returns a random moment of the near future.
func (c *clock) within(longest time.Duration) time.Time {
	return c.now.Add(time.Duration(c.random.Int64N(int64(longest))))
}

// runUntil makes one call after another, until enough says so or none is left.
func (c *clock) runUntil(enough func() bool) {
	for len(c.agenda) > 0 && !enough() {
		if next := heap.Pop(&c.agenda).(*happening); next.do != nil {
			c.now = next.at
			next.do()
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// A lane delays each call at random, and keeps their order.
type lane struct {
	clock *clock
	last  time.Time
}

func (l *lane) send(longest time.Duration, do func()) {
	l.last = later(l.last, l.clock.within(longest))
	l.clock.at(l.last, do)
}

// An agenda is a heap, with the soonest first.
type agenda []*happening

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(h any)   { *a = append(*a, h.(*happening)) }

func (a agenda) Less(i, j int) bool {
	if a[i].at.Equal(a[j].at) {
		return a[i].serial < a[j].serial
	}
	return a[i].at.Before(a[j].at)
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
