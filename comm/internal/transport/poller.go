package transport

import (
	"errors"
	"iter"
	"os"

	"golang.org/x/sys/unix"
)

// A Poller waits for links. It is an epoll of its own, since Go's would wake a thread for each packet that a rank is already
// polling for.
type Poller struct {
	epoll, bell int
}

// bellKey stands for the bell among the peers' ranks.
const bellKey = -1

// NewPoller returns one that has no links.
func NewPoller() (*Poller, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	p := &Poller{epoll: epoll}
	p.bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		_ = unix.Close(epoll)
		return nil, os.NewSyscallError("eventfd", err)
	}
	if err := (watch{p, p.bell, bellKey}).control(unix.EPOLL_CTL_ADD, unix.EPOLLIN); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Events is room for what one look finds. Each goroutine that looks has its own.
type Events struct {
	room  [64]unix.EpollEvent
	count int
}

// Peers yields those whose links are to be woken.
func (e *Events) Peers() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, event := range e.room[:e.count] {
			if event.Fd != bellKey && !yield(int(event.Fd)) {
				return
			}
		}
	}
}

// Look does not wait.
func (p *Poller) Look(into *Events) {
	n, _ := unix.EpollWait(p.epoll, into.room[:], 0) // It can only be interrupted.
	into.count = max(n, 0)
}

// Wait returns when a link has been woken, or the bell has been rung. Only one goroutine may wait.
func (p *Poller) Wait(into *Events) {
	n, err := unix.EpollWait(p.epoll, into.room[:], -1)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.EpollWait(p.epoll, into.room[:], -1)
	}
	into.count = max(n, 0)
	for _, event := range into.room[:into.count] {
		if event.Fd == bellKey {
			var count [8]byte
			_, _ = unix.Read(p.bell, count[:]) // It only quiets the bell.
		}
	}
}

// Ring ends the present or the next Wait.
func (p *Poller) Ring() {
	one := [8]byte{1}
	_, _ = unix.Write(p.bell, one[:]) // It fails only if it has been rung for ages.
}

// Close is for when nothing waits.
func (p *Poller) Close() {
	_ = unix.Close(p.bell)
	_ = unix.Close(p.epoll)
}

// A watch is a link's socket in a poller.
type watch struct {
	poller *Poller
	socket int
	peer   int
}

func (w watch) control(op int, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(w.poller.epoll, op, w.socket, &unix.EpollEvent{Events: events, Fd: int32(w.peer)}))
}

func (w watch) awaitRoom(wanted bool) {
	events := uint32(unix.EPOLLIN)
	if wanted {
		events |= unix.EPOLLOUT
	}
	_ = w.control(unix.EPOLL_CTL_MOD, events) // A change to a watch that exists needs no memory.
}

func (w watch) close() {
	_ = w.control(unix.EPOLL_CTL_DEL, 0) // A child that is being forked may hold the socket open.
	_ = unix.Close(w.socket)
}
