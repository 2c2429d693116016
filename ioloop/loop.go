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
	epoll      int
	watches    []*Watch // by descriptor
	lastSerial int32    // the serial number of the newest Watch
	timers     timerHeap
	deferred   []func()
	spare      []func() // the memory that deferred will use next
	stopped    bool
	parking    *parking // is nil until SleepInRuntime

	// All Conns share these, so that an idle one holds no memory.
	readBuffer    []byte
	discardBuffer []byte
	delivering    *Conn    // the Conn whose handler is running, or nil
	replies       []byte   // what has been written to that Conn meanwhile, to be sent in one system call
	peekedInputs  []*input // the inputs that wait for discardPeekedInputs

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
	l := &Loop{epoll: epoll, wakeup: wakeup, readBuffer: make([]byte, 64<<10), discardBuffer: make([]byte, 16<<10)}
	if _, err := l.Watch(wakeup, Readable, l.runPosted); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close releases the loop's own descriptors. Those that it watches stay open.
func (l *Loop) Close() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	err := unix.Close(l.wakeup)
	if l.parking != nil {
		err = errors.Join(err, l.parking.file.Close())
	} else {
		err = errors.Join(err, unix.Close(l.epoll))
	}
	l.wakeup, l.epoll = -1, -1
	l.posted = nil
	return err
}

// Run calls handlers until one of them calls Stop.
func (l *Loop) Run() error {
	events := make([]unix.EpollEvent, 256)
	l.stopped = false
	for {
		l.runTimers()
		l.runDeferred()
		if l.stopped {
			return nil
		}
		ready, err := l.wait(events)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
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
	l.posted = append(l.posted, fn)
	if len(l.posted) == 1 { // Otherwise an earlier Post has already woken the loop.
		var one [8]byte
		binary.NativeEndian.PutUint64(one[:], 1)
		_, _ = write(l.wakeup, one[:]) // It fails only at a count of 2^64.
	}
}

func (l *Loop) runPosted(Events) {
	var count [8]byte
	l.mutex.Lock()
	_, _ = Read(l.wakeup, count[:]) // This only resets the count.
	posted := l.posted
	l.posted = nil
	l.mutex.Unlock()
	for _, fn := range posted {
		fn()
	}
}

// runDeferred makes the calls that have been deferred so far. Those that they defer in turn wait until the loop has looked
// at the descriptors, so that an endless chain starves none.
func (l *Loop) runDeferred() {
	due := l.deferred
	l.deferred = l.spare[:0]
	for _, fn := range due {
		fn()
	}
	clear(due)
	l.spare = due
}

// wait fills events with what is ready. It sleeps until the next timer only if nothing is ready or deferred.
func (l *Loop) wait(events []unix.EpollEvent) (int, error) {
	if ready, err := poll(l.epoll, events); ready > 0 || err != nil || len(l.deferred) > 0 {
		return ready, err
	}
	if l.parking != nil {
		return l.parking.wait(l.epoll, events, l.timers.millisecondsToNext())
	}
	return unix.EpollWait(l.epoll, events, l.timers.millisecondsToNext())
}
