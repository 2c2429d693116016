package pmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/wire"
)

// A server answers a Client's requests.
type server interface {
	// exchange returns the reply to request, whose command is replyCmd unless it is a refusal.
	exchange(ctx context.Context, request []byte, replyCmd string) (reply, error)
	// post sends a message that has no reply.
	post(ctx context.Context, message []byte) error
	// release gives the server up, once no exchange is under way.
	release(ctx context.Context)
}

// A seat is a process's place in its group.
type seat struct {
	rank, size int
}

func (s seat) check() error {
	if s.rank < 0 || s.rank >= s.size {
		return fmt.Errorf("there is no rank %d in a group of %d", s.rank, s.size)
	}
	return nil
}

// connect finds the server that the environment names.
func connect(ctx context.Context) (server, seat, error) {
	if os.Getenv("PMI_FD") != "" {
		return inherit()
	}
	if address := os.Getenv("PMI_PORT"); address != "" {
		return dial(ctx, address)
	}
	return newLoneServer(), seat{rank: 0, size: 1}, nil
}

func envNumber(name string) (int, error) {
	n, err := strconv.ParseInt(os.Getenv(name), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, and should be a number", name, os.Getenv(name))
	}
	return int(n), nil
}

var (
	// claimed holds the identity of each connection that has a Client, since a second would take the first's replies.
	claimed sync.Map
	// interrupted holds the conn of each inherited socket on which a reply is still due, for the next Client to drop.
	interrupted sync.Map
)

func claim(identity any) error {
	if _, taken := claimed.LoadOrStore(identity, true); taken {
		return errors.New("this process has a client already; share it, or finalize it first")
	}
	return nil
}

// An inheritedConn is PMI_FD. It is only borrowed, and stays open for whoever inits next.
type inheritedConn struct {
	*conn
	inode uint64
}

func inherit() (server, seat, error) {
	var fd int
	var s seat
	for _, v := range []struct {
		name  string
		value *int
	}{{"PMI_FD", &fd}, {"PMI_RANK", &s.rank}, {"PMI_SIZE", &s.size}} {
		var err error
		if *v.value, err = envNumber(v.name); err != nil {
			return nil, s, err
		}
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return nil, s, fmt.Errorf("PMI_FD is %d, which is not an open socket; did a wrapper close it?", fd)
	}
	if err := claim(stat.Ino); err != nil {
		return nil, s, err
	}
	c := newConn(socket(fd))
	if earlier, found := interrupted.LoadAndDelete(stat.Ino); found {
		c, _ = earlier.(*conn)
		c.socket = socket(fd) // the same socket may have another number by now
	}
	return inheritedConn{c, stat.Ino}, s, nil
}

func (c inheritedConn) release(context.Context) {
	if c.owed.count > 0 {
		c.owed.note = nil // it belongs to the Client that is ending
		interrupted.Store(c.inode, c.conn)
	}
	claimed.Delete(c.inode)
}

// A dialedConn is a connection to PMI_PORT.
type dialedConn struct {
	*conn
	ticket ticket
}

type ticket struct {
	address string
	id      int
}

func dial(ctx context.Context, address string) (server, seat, error) {
	id, err := envNumber("PMI_ID")
	if err != nil {
		return nil, seat{}, err
	}
	t := ticket{address, id}
	if err := claim(t); err != nil {
		return nil, seat{}, err
	}
	s, err := dialSocket(ctx, address)
	if err != nil {
		claimed.Delete(t)
		return nil, seat{}, fmt.Errorf("PMI_PORT: %w", err)
	}
	c := dialedConn{newConn(s), t}
	place, err := c.handshake(ctx)
	if err != nil {
		c.release(ctx)
		return nil, seat{}, fmt.Errorf("present PMI_ID at %s: %w", address, err)
	}
	return c, place, nil
}

func dialSocket(ctx context.Context, address string) (socket, error) {
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return -1, err
	}
	defer func() { _ = tcp.Close() }() // the duplicate keeps the connection
	raw, err := tcp.(*net.TCPConn).SyscallConn()
	if err != nil {
		return -1, err
	}
	var fd int
	var dupErr error
	err = raw.Control(func(original uintptr) { fd, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return socket(fd), errors.Join(err, os.NewSyscallError("dup", dupErr))
}

// handshake presents the ticket. The answer is followed by three lines that set size, rank and debug.
func (c dialedConn) handshake(ctx context.Context) (seat, error) {
	r, err := ask(ctx, c, wire.Line(nil, "initack").Int("pmiid", c.ticket.id).End(), "initack")
	if err != nil {
		return seat{}, err
	}
	for range 3 {
		setting, err := ask(ctx, c, nil, "set")
		if err != nil {
			return seat{}, err
		}
		r.fields = append(r.fields, setting.fields...)
	}
	rank, rankErr := r.number("rank")
	size, sizeErr := r.number("size")
	return seat{rank, size}, errors.Join(rankErr, sizeErr)
}

// release lets the server close first. A ticket is good for one live connection, so an Init that came before the server
// had seen this one end would be turned away.
func (c dialedConn) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for err := unix.Shutdown(int(c.socket), unix.SHUT_WR); err == nil; {
		_, err = c.socket.receive(ctx, make([]byte, 512), nil)
	}
	c.writing <- struct{}{} // for good: an abort must not write to the next owner of the number
	_ = unix.Close(int(c.socket))
	claimed.Delete(c.ticket)
}

// ask is exchange with a refusal turned into an error.
func ask(ctx context.Context, s server, request []byte, replyCmd string) (reply, error) {
	r, err := s.exchange(ctx, request, replyCmd)
	if err != nil {
		return reply{}, err
	}
	return r, r.refusal()
}
