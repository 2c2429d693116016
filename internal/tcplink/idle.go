package tcplink

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A server has thousands of idle links, each with a goroutine that reads it, and a goroutine keeps the largest stack
// that it has needed. So the reader waits on the bare socket, and leaves the deep calls of TLS to a goroutine that ends.

// A leanStream is a server's TLS stream that is read that way.
type leanStream struct {
	*tls.Conn
	socket *impatientConn
}

func newLeanStream(conn *net.TCPConn, config *tls.Config) (leanStream, error) {
	raw, err := conn.SyscallConn()
	socket := &impatientConn{TCPConn: conn, raw: raw}
	return leanStream{tls.Server(socket, config), socket}, err
}

func (s leanStream) Read(to []byte) (int, error) {
	for {
		if count, err := s.readWhatHasCome(to); count > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return count, err
		}
		if err := s.socket.raw.Read(isReadable); err != nil {
			return 0, err
		}
	}
}

func (s leanStream) readWhatHasCome(to []byte) (count int, err error) {
	done := make(chan struct{})
	go func() {
		s.socket.hurried = true
		count, err = s.Conn.Read(to)
		s.socket.hurried = false
		close(done)
	}()
	<-done
	return count, err
}

// An impatientConn can be told to time out rather than wait, which a TLS stream survives.
type impatientConn struct {
	*net.TCPConn
	raw     syscall.RawConn
	hurried bool
}

func (c *impatientConn) Read(to []byte) (int, error) {
	ready := true
	if c.hurried && c.raw.Control(func(fd uintptr) { ready = isReadable(fd) }) == nil && !ready {
		return 0, os.ErrDeadlineExceeded
	}
	return c.TCPConn.Read(to)
}

// isReadable leaves a socket's error for the read to find, which a peek would not.
func isReadable(fd uintptr) bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return ready > 0 || err != nil
}
