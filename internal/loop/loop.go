// Package loop is what code that runs on an event loop needs of it, apart from descriptors: the time, timers, and a way
// to do work that blocks. The product has it from an [ioloop.Loop], and the simulation makes it up.
//
// Everything here must be called on the loop.
package loop

import (
	"time"

	"github.com/muster/muster/ioloop"
)

// A Loop calls one function at a time, so what those functions share needs no lock.
type Loop interface {
	Now() time.Time
	// After has fn called once, no sooner than delay from now.
	After(delay time.Duration, fn func()) Timer
	// Defer has fn called when the present function has returned. Calls keep their order.
	Defer(fn func())
	// Go does work that may block away from the loop, and afterwards has the loop call then. Work must touch nothing that
	// belongs to the loop. Nothing waits for it, so it may never return, as a look at a dead file system does not.
	Go(work, then func())
}

// A Timer is a call that a loop will make later. The zero value is none.
type Timer struct {
	Cancel func()
}

// Stop cancels the call if it has not been made.
func (t Timer) Stop() {
	if t.Cancel != nil {
		t.Cancel()
	}
}

// Over returns the Loop of a real event loop.
func Over(io *ioloop.Loop) Loop { return overIO{io} }

type overIO struct{ *ioloop.Loop }

func (overIO) Now() time.Time { return time.Now() }

func (l overIO) After(delay time.Duration, fn func()) Timer {
	return Timer{l.Loop.After(delay, fn).Stop}
}

func (l overIO) Go(work, then func()) {
	go func() {
		work()
		l.Post(then)
	}()
}
