// Package fakeloop is a [loop.Loop] for tests, in which nothing happens until the test says so.
package fakeloop

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/loop"
)

// A Loop is ready for use as its zero value.
type Loop struct {
	now    time.Time
	timers []*timer // in the order of their setting
	work   []func()
}

type timer struct {
	at time.Time
	fn func()
}

// Now is part of [loop.Loop].
func (l *Loop) Now() time.Time { return l.now }

// After is part of [loop.Loop].
func (l *Loop) After(delay time.Duration, fn func()) loop.Timer {
	t := &timer{l.now.Add(delay), fn}
	l.timers = append(l.timers, t)
	return loop.Timer{Cancel: func() { l.remove(t) }}
}

// Defer is part of [loop.Loop]. The call is made by the next Pass.
func (l *Loop) Defer(fn func()) { l.After(0, fn) }

// Go is part of [loop.Loop]. The work blocks until FinishWork.
func (l *Loop) Go(work, then func()) {
	l.work = append(l.work, func() {
		work()
		then()
	})
}

// Working returns how many pieces of work are blocked.
func (l *Loop) Working() int { return len(l.work) }

// FinishWork does all work, oldest first, and any that comes of it.
func (l *Loop) FinishWork() {
	for len(l.work) > 0 {
		next := l.work[0]
		l.work = l.work[1:]
		next()
	}
}

// Pass lets time go by, and makes the calls that fall due.
func (l *Loop) Pass(d time.Duration) {
	until := l.now.Add(d)
	for len(l.timers) > 0 {
		next := slices.MinFunc(l.timers, func(a, b *timer) int { return a.at.Compare(b.at) })
		if next.at.After(until) {
			break
		}
		l.remove(next)
		l.now = next.at
		next.fn()
	}
	l.now = until
}

func (l *Loop) remove(t *timer) {
	l.timers = slices.DeleteFunc(l.timers, func(other *timer) bool { return other == t })
}
