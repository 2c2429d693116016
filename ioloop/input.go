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
	maxPeeks       = 6
	maxPeekedBytes = 2 << 10
	maxPeekedTime  = 20 * time.Millisecond // A peer with a tiny send buffer may be waiting for the room.
)

// peekOffsetWorks reports whether the kernel honours SO_PEEK_OFF. It has to try, because gVisor accepts the option and then
// returns the same bytes at every peek.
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
	watch  *Watch
	isUnix bool // whether it is a Unix socket
	// A peeking input has an edge-triggered watch, since what it has peeked at keeps the socket readable.
	peeking            bool
	peeks, peekedBytes int  // since the last discard
	listed             bool // whether it is in the loop's peekedInputs
}

func (in *input) open(l *Loop, socket int, handler func(Events)) (err error) {
	domain, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	in.isUnix = domain == unix.AF_UNIX
	if in.isUnix && peekOffsetWorks() {
		err := unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEEK_OFF, 0)
		in.peeking = err == nil
	}
	in.watch, err = l.add(&Watch{fd: socket, handler: handler, edge: in.peeking}, Readable)
	return err
}

// next returns input that it has not returned before. It is valid until the next call on any input.
func (in *input) next() ([]byte, error) {
	buffer, flags := in.watch.loop.readBuffer, 0
	if in.peeking {
		flags = unix.MSG_PEEK
	}
	n, err := receive(in.watch.fd, buffer, flags)
	if in.peeking && n > 0 {
		in.peeks++
		in.peekedBytes += n
	}
	return buffer[:n], err
}

// scheduleDiscard takes the peeked input out of the socket now if a limit is reached, and otherwise within maxPeekedTime.
// It must follow each use of what next has returned.
func (in *input) scheduleDiscard() {
	l := in.watch.loop
	switch {
	case in.peekedBytes == 0:
	case in.peekedBytes >= maxPeekedBytes || in.watch.hungUp: // More input, or the end, may be behind it.
		in.discardAndRearm()
	case in.peeks >= maxPeeks:
		in.discard()
	case !in.listed:
		in.listed = true
		l.peekedInputs = append(l.peekedInputs, in)
		if len(l.peekedInputs) == 1 {
			l.After(maxPeekedTime, l.discardPeekedInputs)
		}
	}
}

func (l *Loop) discardPeekedInputs() {
	for _, in := range l.peekedInputs {
		in.listed = false
		in.discardAndRearm()
	}
	clear(l.peekedInputs)
	l.peekedInputs = l.peekedInputs[:0]
}

func (in *input) discardAndRearm() {
	if in.peekedBytes > 0 {
		in.discard()
		in.watch.rearm()
	}
}

// discard takes out of the socket what has been peeked at.
func (in *input) discard() {
	scratch := in.watch.loop.discardBuffer
	for in.peekedBytes > 0 {
		n, _ := receive(in.watch.fd, scratch[:min(in.peekedBytes, len(scratch))], 0)
		if n == 0 { // The next peek meets the same end or error.
			break
		}
		in.peekedBytes -= n
	}
	in.peeks, in.peekedBytes = 0, 0
}

func (in *input) close() {
	in.discard() // Otherwise the peer would get a reset in place of end of file.
	in.watch.Close()
}
