package ioloop

import (
	"container/heap"
	"math"
	"time"
)

// A Timer is a call that a loop will make later.
type Timer struct {
	loop  *Loop
	due   time.Time
	fn    func()
	index int // its place in the heap, or -1 once it has run or been stopped
}

// After has fn called once, no sooner than delay from now.
func (l *Loop) After(delay time.Duration, fn func()) *Timer {
	t := &Timer{loop: l, due: time.Now().Add(delay), fn: fn}
	heap.Push(&l.timers, t)
	return t
}

// Stop cancels the call if it has not been made. It does nothing to a nil Timer.
func (t *Timer) Stop() {
	if t != nil && t.index >= 0 {
		heap.Remove(&t.loop.timers, t.index)
	}
}

func (l *Loop) runTimers() {
	if len(l.timers) == 0 {
		return
	}
	for now := time.Now(); len(l.timers) > 0 && l.timers[0].due.Before(now); {
		t := l.timers[0]
		t.Stop()
		t.fn()
	}
}

type timerHeap []*Timer

// millisecondsToNext returns the time to the next timer as a timeout for epoll: rounded up, and -1 if there is no timer.
func (h *timerHeap) millisecondsToNext() int {
	if len(*h) == 0 {
		return -1
	}
	wait := time.Until((*h)[0].due)
	if wait <= 0 {
		return 0
	}
	return int(min(wait.Milliseconds()+1, math.MaxInt32))
}

func (h *timerHeap) Len() int           { return len(*h) }
func (h *timerHeap) Less(i, j int) bool { return (*h)[i].due.Before((*h)[j].due) }

func (h *timerHeap) Swap(i, j int) {
	timers := *h
	timers[i], timers[j] = timers[j], timers[i]
	timers[i].index, timers[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*Timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	t.index = -1
	(*h)[last] = nil
	*h = (*h)[:last]
	return t
}
