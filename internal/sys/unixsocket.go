package sys

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// SocketPair returns the two ends of a Unix stream socket, both in non-blocking mode.
func SocketPair() (one, other *os.File, err error) {
	ends, err := socketPair(unix.SOCK_STREAM | unix.SOCK_NONBLOCK)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(ends[0]), "socket"), os.NewFile(uintptr(ends[1]), "socket"), nil
}

// StreamPair returns the two ends of a Unix stream socket, both in blocking mode.
func StreamPair() ([2]int, error) { return socketPair(unix.SOCK_STREAM) }

// PacketPair returns the two ends of a Unix socket for [SendPacket] and [PacketReader].
func PacketPair() ([2]int, error) { return socketPair(unix.SOCK_SEQPACKET) }

func socketPair(kind int) ([2]int, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	return ends, os.NewSyscallError("socketpair", err)
}

// SendPacket sends data, and copies of some descriptors. It blocks.
func SendPacket(socket int, data []byte, fds ...int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	// The limit on descriptors in flight is per user, so other jobs may be using it up for a moment.
	const retries, pause = 5000, 2 * time.Millisecond
	for try := 0; ; try++ {
		err := unix.Sendmsg(socket, data, rights, nil, unix.MSG_NOSIGNAL)
		mayPass := errors.Is(err, unix.ETOOMANYREFS) || errors.Is(err, unix.EINTR)
		if !mayPass || try == retries {
			return err
		}
		time.Sleep(pause)
	}
}

// A Packet is what one [SendPacket] has sent.
type Packet struct {
	Data    []byte // valid until the next read
	FDs     []int
	LostFDs bool // some were dropped, which is the only sign that this process is out of descriptors
}

// A PacketReader reads packets of up to 256 bytes and 12 descriptors. It is for one goroutine at a time.
type PacketReader struct {
	Socket int

	data   [256]byte
	rights [64]byte
}

// Read never waits. It gives EAGAIN if no packet has come, and io.EOF once the other end has closed.
func (r *PacketReader) Read() (Packet, error) {
	size, rightsSize, flags, _, err := unix.Recvmsg(r.Socket, r.data[:], r.rights[:], unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return Packet{}, err
	}
	if size == 0 {
		return Packet{}, io.EOF
	}
	packet := Packet{Data: r.data[:size], LostFDs: flags&unix.MSG_CTRUNC != 0}
	if messages, _ := unix.ParseSocketControlMessage(r.rights[:rightsSize]); len(messages) > 0 { // the kernel wrote them
		packet.FDs, _ = unix.ParseUnixRights(&messages[0])
	}
	return packet, nil
}
