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

// An idlingStream is the listening end's TLS stream. It waits on the bare socket, as a [link.Idler].
type idlingStream struct {
	*tls.Conn
	socket *pollableConn

	ahead    [1]byte // ahead is a byte that IsIdle has read. Only a read can tell whether TLS holds input.
	hasAhead bool
	failure  error // failure was met while looking ahead. It is kept, since a socket reports it only once.
}

var _ link.Idler = (*idlingStream)(nil)

func newIdlingStream(conn *net.TCPConn, config *tls.Config) (*idlingStream, error) {
	raw, err := conn.SyscallConn()
	socket := &pollableConn{TCPConn: conn, raw: raw}
	return &idlingStream{Conn: tls.Server(socket, config), socket: socket}, err
}

// IsIdle tries to read one byte ahead, without waiting.
func (s *idlingStream) IsIdle() bool {
	if s.hasAhead || s.failure != nil {
		return false
	}
	s.socket.nonblocking = true
	count, err := s.Conn.Read(s.ahead[:])
	s.socket.nonblocking = false
	s.hasAhead = count > 0
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		s.failure = err
	}
	return !s.hasAhead && s.failure == nil
}

func (s *idlingStream) AwaitInput() {
	s.failure = s.socket.raw.Read(func(fd uintptr) bool { return sys.IsReadable(int(fd)) })
}

func (s *idlingStream) Read(to []byte) (int, error) {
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

// A pollableConn can be told to time out rather than wait, which a TLS stream survives.
type pollableConn struct {
	*net.TCPConn
	raw         syscall.RawConn
	nonblocking bool
}

func (c *pollableConn) Read(to []byte) (int, error) {
	if c.nonblocking && c.wouldWait() {
		return 0, os.ErrDeadlineExceeded
	}
	return c.TCPConn.Read(to)
}

func (c *pollableConn) wouldWait() (waits bool) {
	_ = c.raw.Control(func(fd uintptr) { waits = !sys.IsReadable(int(fd)) }) // This fails for a closed socket, and so does the read.
	return waits
}
