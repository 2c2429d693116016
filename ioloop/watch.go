package ioloop

import (
	"os"

	"golang.org/x/sys/unix"
)

// Events is a set of things that a descriptor is ready for. An error or a hang-up counts as all that was asked for,
// since the read or write that follows is what reveals it.
type Events uint32

// These are the events that a [Watch] can wait for.
const (
	Readable Events = unix.EPOLLIN
	Writable Events = unix.EPOLLOUT
)

// A Watch is a descriptor in a loop. Its handler is called for as long as the descriptor is ready.
type Watch struct {
	loop    *Loop
	fd      int
	serial  int32 // tells this watch from an earlier one of the same descriptor number
	events  Events
	handler func(Events)
	edge    bool // whether the handler is called only when something new happens
	hungUp  bool
}

// Watch starts to watch fd. It fails for what epoll refuses, such as a regular file.
func (l *Loop) Watch(fd int, events Events, handler func(Events)) (*Watch, error) {
	return l.add(&Watch{fd: fd, handler: handler}, events)
}

func (l *Loop) add(w *Watch, events Events) (*Watch, error) {
	l.lastSerial++
	w.loop = l
	w.serial = l.lastSerial
	if err := w.Set(events); err != nil {
		return nil, err
	}
	if missing := w.fd + 1 - len(l.watches); missing > 0 {
		l.watches = append(l.watches, make([]*Watch, missing)...)
	}
	l.watches[w.fd] = w
	return w, nil
}

// Set changes the events that are waited for. With none, the handler is not called, even for a hang-up.
func (w *Watch) Set(events Events) error {
	operation := unix.EPOLL_CTL_MOD
	switch {
	case events == w.events:
		return nil
	case events == 0:
		operation = unix.EPOLL_CTL_DEL // epoll cannot be told to keep quiet about hang-ups.
	case w.events == 0:
		operation = unix.EPOLL_CTL_ADD
	}
	return w.control(operation, events)
}

// rearm has an edge-triggered handler called once more if its descriptor is ready.
func (w *Watch) rearm() {
	if w.events != 0 {
		_ = w.control(unix.EPOLL_CTL_MOD, w.events) // It cannot fail: it needs no memory, and epoll has the descriptor.
	}
}

func (w *Watch) control(operation int, events Events) error {
	event := unix.EpollEvent{Events: uint32(events), Fd: int32(w.fd), Pad: w.serial}
	if w.edge {
		event.Events |= unix.EPOLLET | unix.EPOLLRDHUP
	}
	if err := unix.EpollCtl(w.loop.epoll, operation, w.fd, &event); err != nil {
		return os.NewSyscallError("epoll_ctl", err)
	}
	w.events = events
	return nil
}

// Close ends the watch and closes the descriptor. A second call does nothing.
func (w *Watch) Close() {
	if w.fd < 0 {
		return
	}
	_ = w.Set(0) // Closing alone leaves it in epoll while a duplicate lives.
	_ = unix.Close(w.fd)
	w.loop.watches[w.fd] = nil
	w.fd = -1
}

func (w *Watch) dispatch(ready uint32) {
	events := Events(ready) & w.events
	w.hungUp = w.hungUp || ready&(unix.EPOLLRDHUP|unix.EPOLLHUP) != 0
	if ready&(unix.EPOLLERR|unix.EPOLLHUP) != 0 {
		events = w.events
	}
	if events != 0 {
		w.handler(events)
	}
}
