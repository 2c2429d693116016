package ioloop

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Taking a request out of a Unix socket wakes the peer that is waiting for the reply, only for it to sleep again: Linux
// has one wait queue for "readable" and "writable". So input is only peeked at, and taken out a few requests at a time.
// That saves a third of the context switches in the benchmark's barrier row, and a seventh of its time.
const (
	mostPeeks     = 6
	mostPeeked    = 2 << 10
	longestPeeked = 20 * time.Millisecond // a peer with a tiny send buffer may be waiting for the room
)

// peekOffsetWorks tries it, because gVisor accepts SO_PEEK_OFF and then returns the same bytes at every peek.
var peekOffsetWorks = sync.OnceValue(func() bool {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(ends[0])
	defer unix.Close(ends[1])
	// If any step fails, the second byte is not what has been peeked at last.
	var peeked [1]byte
	_ = unix.SetsockoptInt(ends[0], unix.SOL_SOCKET, unix.SO_PEEK_OFF, 0)
	_, _ = send(ends[1], []byte{1, 2})
	_, _ = receive(ends[0], peeked[:], unix.MSG_PEEK)
	_, _ = receive(ends[0], peeked[:], unix.MSG_PEEK)
	return peeked[0] == 2
})

// An input is the reading side of a socket.
type input struct {
	watch *Watch
	local bool // a Unix socket
	// A peeking input has an edge-triggered watch, since what it has peeked at keeps the socket readable.
	peeking       bool
	peeks, peeked int
	listed        bool // among the loop's untidy inputs
}

func (in *input) open(l *Loop, socket int, handler func(Events)) (err error) {
	domain, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	in.local = domain == unix.AF_UNIX
	in.peeking = in.local && peekOffsetWorks() && unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEEK_OFF, 0) == nil
	in.watch, err = l.add(&Watch{fd: socket, handler: handler, edge: in.peeking}, Readable)
	return err
}

// next returns input that it has not returned before. It is valid until the next call on any input.
func (in *input) next() ([]byte, error) {
	buffer, flags := in.watch.loop.buffer, 0
	if in.peeking {
		flags = unix.MSG_PEEK
	}
	n, err := receive(in.watch.fd, buffer, flags)
	if in.peeking && n > 0 {
		in.peeks++
		in.peeked += n
	}
	return buffer[:n], err
}

// settle follows each use of what next has returned.
func (in *input) settle() {
	l := in.watch.loop
	switch {
	case in.peeked == 0:
	case in.peeked >= mostPeeked || in.watch.hungUp: // more input, or the end, may be behind it
		in.tidy()
	case in.peeks >= mostPeeks:
		in.discard()
	case !in.listed:
		in.listed, l.untidy = true, append(l.untidy, in)
		if len(l.untidy) == 1 {
			l.After(longestPeeked, l.tidyInputs)
		}
	}
}

func (l *Loop) tidyInputs() {
	for _, in := range l.untidy {
		in.listed = false
		in.tidy()
	}
	clear(l.untidy)
	l.untidy = l.untidy[:0]
}

func (in *input) tidy() {
	if in.peeked > 0 {
		in.discard()
		in.watch.rearm()
	}
}

// discard takes out of the socket what has been peeked at.
func (in *input) discard() {
	scratch := in.watch.loop.scratch
	for in.peeked > 0 {
		n, _ := receive(in.watch.fd, scratch[:min(in.peeked, len(scratch))], 0)
		if n == 0 { // the next peek meets the same end or error
			break
		}
		in.peeked -= n
	}
	in.peeks, in.peeked = 0, 0
}

func (in *input) close() {
	in.discard() // or the peer would get a reset in place of end of file
	in.watch.Close()
}
