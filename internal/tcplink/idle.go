package tcplink

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/sys"
)

// A leanStream is the listening end's TLS stream. It waits on the bare socket, as a [link.Idler].
type leanStream struct {
	*tls.Conn
	socket *impatientConn

	ahead    [1]byte // only a read can tell whether TLS holds input
	hasAhead bool
	failure  error // met while looking ahead; a socket tells of it only once
}

var _ link.Idler = (*leanStream)(nil)

func newLeanStream(conn *net.TCPConn, config *tls.Config) (*leanStream, error) {
	raw, err := conn.SyscallConn()
	socket := &impatientConn{TCPConn: conn, raw: raw}
	return &leanStream{Conn: tls.Server(socket, config), socket: socket}, err
}

// IsIdle tries to read one byte ahead, without waiting.
func (s *leanStream) IsIdle() bool {
	if s.hasAhead || s.failure != nil {
		return false
	}
	s.socket.hurried = true
	count, err := s.Conn.Read(s.ahead[:])
	s.socket.hurried = false
	s.hasAhead = count > 0
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		s.failure = err
	}
	return !s.hasAhead && s.failure == nil
}

func (s *leanStream) AwaitInput() {
	s.failure = s.socket.raw.Read(func(fd uintptr) bool { return sys.IsReadable(int(fd)) })
}

func (s *leanStream) Read(to []byte) (int, error) {
	switch {
	case s.hasAhead && len(to) > 0:
		to[0] = s.ahead[0]
		s.hasAhead = false
		return 1, nil
	case s.failure != nil:
		return 0, s.failure
	}
	return s.Conn.Read(to)
}

// An impatientConn can be told to time out rather than wait, which a TLS stream survives.
type impatientConn struct {
	*net.TCPConn
	raw     syscall.RawConn
	hurried bool
}

func (c *impatientConn) Read(to []byte) (int, error) {
	if c.hurried && c.wouldWait() {
		return 0, os.ErrDeadlineExceeded
	}
	return c.TCPConn.Read(to)
}

func (c *impatientConn) wouldWait() (waits bool) {
	_ = c.raw.Control(func(fd uintptr) { waits = !sys.IsReadable(int(fd)) }) // it fails for a closed socket, and so does the read
	return waits
}
