package ioloop

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// SleepInRuntime has the loop sleep in Go's own poller from now on, and not in a system call. Each sleep then takes two more
// calls, but a [Loop.Post] wakes no other thread, and Go's monitor thread can rest. That pays where most work comes from
// goroutines that read sockets. It does nothing where that poller will not take the loop's descriptor.
func (l *Loop) SleepInRuntime() {
	if l.parking != nil || unix.SetNonblock(l.epoll, true) != nil {
		return
	}
	file := os.NewFile(uintptr(l.epoll), "epoll")
	raw, _ := file.SyscallConn() // It fails only for a nil file.
	l.parking = &parking{file: file, raw: raw}
}

// A parking owns a loop's epoll descriptor, and has it in Go's poller.
type parking struct {
	file *os.File
	raw  syscall.RawConn
}

// wait is [unix.EpollWait].
func (p *parking) wait(epoll int, events []unix.EpollEvent, milliseconds int) (ready int, err error) {
	var deadline time.Time
	if milliseconds >= 0 {
		deadline = time.Now().Add(time.Duration(milliseconds) * time.Millisecond)
	}
	if p.file.SetReadDeadline(deadline) != nil {
		return unix.EpollWait(epoll, events, milliseconds)
	}
	_ = p.raw.Read(func(uintptr) bool { // It fails at the deadline.
		ready, err = poll(epoll, events)
		return ready > 0 || err != nil
	})
	return ready, err
}
