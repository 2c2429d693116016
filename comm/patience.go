package comm

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	pollAlone      = 2 * time.Microsecond
	pollYielding   = 2 * time.Millisecond  // A virtual CPU that has gone idle can take that long to wake.
	pollUnyielding = 50 * time.Microsecond // is enough for a peer to wake and answer.

	// After two yields among fewYields that have taken longYield, there is none for timesWithoutYields times as long.
	// One alone is more likely a hiccup of the machine.
	longYield          = time.Millisecond
	fewYields          = 64
	timesWithoutYields = 30
	mostSkips          = 63
)

// A patience says how long a waiting call polls while nothing moves, before it sleeps.
//
// After a moment it yields its CPU between polls, since the rank that it waits for may need that very CPU. But a busy process keeps
// a CPU that it is yielded for a whole time slice, whereas a rank that sleeps is woken ahead of it. So after such a yield, calls
// poll without yielding for a time. While that is in vain, as when both ranks share a CPU, ever more calls skip it and sleep.
type patience struct {
	noYieldsUntil time.Time
	wary          int // of so many more yields
	skips, toSkip int
}

func (p *patience) goesOn(quiet time.Duration, now time.Time) bool {
	switch {
	case quiet < pollAlone:
		return true
	case now.After(p.noYieldsUntil):
		return quiet < pollYielding
	case p.toSkip > 0:
		p.toSkip--
		return false
	case quiet < pollUnyielding:
		return true
	}
	p.skips = min(2*p.skips+1, mostSkips)
	p.toSkip = p.skips
	return false
}

// pause comes between two polls.
func (p *patience) pause(quiet time.Duration, now time.Time) {
	if quiet < pollAlone || !now.After(p.noYieldsUntil) {
		return
	}
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	took := time.Since(now)
	if took <= longYield {
		p.wary = max(p.wary-1, 0)
		return
	}
	if p.wary > 0 {
		p.noYieldsUntil = now.Add(min(took*timesWithoutYields, time.Second))
	}
	p.wary = fewYields
}

// paidOff is for a call that has ended while it polled.
func (p *patience) paidOff(quiet time.Duration) {
	if quiet >= pollAlone {
		p.skips = 0
	}
}
