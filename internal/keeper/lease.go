package keeper

import (
	"sync"
	"time"
)

// leaseTicks divides a lease. Counting ticks leaves out the time for which the keeper was suspended along with its node.
const leaseTicks = 10

// A lease calls expired unless it is renewed in time. A renewal never shortens it. Any goroutine may use it.
type lease struct {
	expired func()

	mutex     sync.Mutex
	timer     *time.Timer // is nil until the first renewal
	tick      time.Duration
	ticksLeft int // is 0 while there is no limit
}

func (l *lease) renew(term time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if term == 0 {
		l.ticksLeft = 0
		return
	}
	if term < time.Duration(l.ticksLeft-1)*l.tick {
		return
	}
	l.tick, l.ticksLeft = term/leaseTicks, leaseTicks
	if l.timer == nil {
		l.timer = time.AfterFunc(l.tick, l.count)
	} else {
		l.timer.Reset(l.tick)
	}
}

func (l *lease) count() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch l.ticksLeft {
	case 0:
	case 1:
		l.expired()
	default:
		l.ticksLeft--
		l.timer.Reset(l.tick)
	}
}
