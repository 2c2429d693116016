package limits

import (
	"fmt"
	"runtime"

	"github.com/muster/muster/internal/sys"
)

// ampleProcesses is a limit on processes that a small job does not reach at once.
const ampleProcesses = 4096

// Threads makes a process's threads ahead of need. The Go runtime crashes if it needs a thread when the ranks have used up
// the limit on processes.
type Threads struct {
	most         int // that can be busy at once
	processLimit int
	areReserved  bool
}

// BoundThreads bounds how many threads this process can have busy at once, given how many its other work may block. It
// refuses a limit on processes under which the Go runtime would crash.
func BoundThreads(system sys.System, others int) (*Threads, error) {
	const (
		processors = 2 // One is for the loop, and one for the rest.
		// These are the loop's wait, a look at the ranks' processes, a look at files, and a sweep or the growth of the
		// descriptor table.
		blocking = 4
		least    = 32 // That is for this process and a keeper, and a few ranks.
	)
	lowest := system.ProcessLimit()
	if lowest.Value < least {
		return nil, fmt.Errorf("%v is too low: Muster needs %d, since threads count too", lowest, least)
	}
	if runtime.GOMAXPROCS(0) > processors {
		runtime.GOMAXPROCS(processors)
	}
	return &Threads{most: processors + blocking + others, processLimit: lowest.Value}, nil
}

// AreUrgent reports whether so many ranks could use up the limit soon. Reserving threads takes a tenth of the time of the
// smallest jobs, so others put it off, and have mostly ended by then.
func (t *Threads) AreUrgent(ranks int) bool {
	const fewRanks = 32
	return ranks > fewRanks || t.processLimit < ampleProcesses
}

// Reserve makes the threads, unless it has before.
func (t *Threads) Reserve() {
	if !t.areReserved {
		t.areReserved = true
		sys.ReserveThreads(t.most)
	}
}

// ReserveForLogins is for a process that starts other hosts, and may have no ranks of its own.
func (t *Threads) ReserveForLogins() {
	const forLogins = 3 // One forks them, and the others wait for those that end.
	if t.processLimit < ampleProcesses {
		sys.ReserveThreads(t.most + forLogins)
	}
}
