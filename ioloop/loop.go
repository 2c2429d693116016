// Package ioloop is an event loop over epoll, with timers and buffered connections.
//
// One goroutine, the one in [Loop.Run], calls every handler, so what handlers share needs no lock. Handlers must not
// block. Other goroutines may call [Loop.Post] and nothing else. Descriptors are plain integers in non-blocking mode.
package ioloop

import (
	"encoding/binary"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A Loop waits for descriptors and timers, and calls their handlers.
type Loop struct {
	epoll     int
	watches   []*Watch // by descriptor
	serial    int32
	timers    timerHeap
	deferred  []func()
	spare     []func() // for the next of those
	stopped   bool
	buffer    []byte // what any Conn reads into
	scratch   []byte // what it discards into
	gathering *Conn  // whose handler is running
	gathered  []byte // what it has written meanwhile
	untidy    []*input

	mutex  sync.Mutex // guards wakeup and posted
	wakeup int        // an eventfd; -1 once closed
	posted []func()
}

// New returns a Loop that watches nothing yet.
func New() (*Loop, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	wakeup, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("eventfd", err), unix.Close(epoll))
	}
	l := &Loop{epoll: epoll, wakeup: wakeup, buffer: make([]byte, 64<<10), scratch: make([]byte, 16<<10)}
	if _, err := l.Watch(wakeup, Readable, l.runPosted); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close releases the loop's own descriptors. Those that it watches stay open.
func (l *Loop) Close() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	err := errors.Join(unix.Close(l.wakeup), unix.Close(l.epoll))
	l.wakeup, l.epoll, l.posted = -1, -1, nil
	return err
}

// Run calls handlers until one of them calls Stop.
func (l *Loop) Run() error {
	events := make([]unix.EpollEvent, 256)
	for l.stopped = false; ; {
		l.runTimers()
		l.runDeferred()
		if l.stopped {
			return nil
		}
		ready, err := l.wait(events)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return os.NewSyscallError("epoll_wait", err)
		}
		for _, event := range events[:ready] {
			// An earlier handler may have closed this descriptor, and another have taken its number.
			if w := l.watches[event.Fd]; w != nil && w.serial == event.Pad {
				w.dispatch(event.Events)
			}
		}
	}
}

// Stop makes Run return before it next looks at the descriptors.
func (l *Loop) Stop() { l.stopped = true }

// Defer has fn called after the present handler has returned, and before the loop next sleeps. Calls keep their order.
func (l *Loop) Defer(fn func()) { l.deferred = append(l.deferred, fn) }

// Post has the loop call fn. Any goroutine may call it, and it never blocks. After Close it does nothing.
func (l *Loop) Post(fn func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.wakeup < 0 {
		return
	}
	if l.posted = append(l.posted, fn); len(l.posted) == 1 {
		var one [8]byte
		binary.NativeEndian.PutUint64(one[:], 1)
		_, _ = write(l.wakeup, one[:]) // fails only at a count of 2^64
	}
}

func (l *Loop) runPosted(Events) {
	var count [8]byte
	l.mutex.Lock()
	_, _ = Read(l.wakeup, count[:]) // only resets the count
	posted := l.posted
	l.posted = nil
	l.mutex.Unlock()
	for _, fn := range posted {
		fn()
	}
}

// runDeferred leaves what these calls defer in turn until the descriptors have had theirs.
func (l *Loop) runDeferred() {
	due := l.deferred
	l.deferred = l.spare[:0]
	for _, fn := range due {
		fn()
	}
	clear(due)
	l.spare = due
}

func (l *Loop) wait(events []unix.EpollEvent) (int, error) {
	if ready, err := poll(l.epoll, events); ready > 0 || err != nil || len(l.deferred) > 0 {
		return ready, err
	}
	return unix.EpollWait(l.epoll, events, l.timers.millisecondsToNext())
}
