package pmi

import (
	"cmp"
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

// A position is a process's rank, and the size of its group.
type position struct {
	rank, size int
}

func (p position) check() error {
	if p.rank < 0 || p.rank >= p.size {
		return fmt.Errorf("there is no rank %d in a group of %d", p.rank, p.size)
	}
	return nil
}

// connect finds the server that the environment names.
func connect(ctx context.Context) (server, position, error) {
	if os.Getenv("PMI_FD") != "" {
		return inherit()
	}
	if address := os.Getenv("PMI_PORT"); address != "" {
		return dial(ctx, address)
	}
	return newAloneServer(), position{rank: 0, size: 1}, nil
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

// An inheritedConn is a connection on PMI_FD. The socket is only borrowed, and stays open for whoever inits next.
type inheritedConn struct {
	*conn
	inode uint64
}

func inherit() (server, position, error) {
	fd, fdErr := envNumber("PMI_FD")
	rank, rankErr := envNumber("PMI_RANK")
	size, sizeErr := envNumber("PMI_SIZE")
	if err := cmp.Or(fdErr, rankErr, sizeErr); err != nil {
		return nil, position{}, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return nil, position{}, fmt.Errorf("PMI_FD is %d, which is not an open socket; did a wrapper close it?", fd)
	}
	if err := claim(stat.Ino); err != nil {
		return nil, position{}, err
	}
	c := newConn(socket(fd))
	if earlier, found := interrupted.LoadAndDelete(stat.Ino); found {
		c, _ = earlier.(*conn)
		c.socket = socket(fd) // The same socket may have another number by now.
	}
	return inheritedConn{c, stat.Ino}, position{rank, size}, nil
}

func (c inheritedConn) release(context.Context) {
	if c.due.count > 0 {
		c.due.onReply = nil // It belongs to the Client that is ending.
		interrupted.Store(c.inode, c.conn)
	}
	claimed.Delete(c.inode)
}

// A dialedConn is a connection to PMI_PORT.
type dialedConn struct {
	*conn
	ticket ticket
}

// A ticket is PMI_PORT and PMI_ID, which together let one process connect as one rank.
type ticket struct {
	address string
	id      int
}

func dial(ctx context.Context, address string) (server, position, error) {
	id, err := envNumber("PMI_ID")
	if err != nil {
		return nil, position{}, err
	}
	t := ticket{address, id}
	if err := claim(t); err != nil {
		return nil, position{}, err
	}
	s, err := dialSocket(ctx, address)
	if err != nil {
		claimed.Delete(t)
		return nil, position{}, fmt.Errorf("PMI_PORT: %w", err)
	}
	c := dialedConn{newConn(s), t}
	pos, err := c.handshake(ctx)
	if err != nil {
		c.release(ctx)
		return nil, position{}, fmt.Errorf("present PMI_ID at %s: %w", address, err)
	}
	return c, pos, nil
}

func dialSocket(ctx context.Context, address string) (socket, error) {
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return -1, err
	}
	defer func() { _ = tcp.Close() }() // The duplicate keeps the connection open.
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
func (c dialedConn) handshake(ctx context.Context) (position, error) {
	r, err := ask(ctx, c, wire.Line(nil, "initack").Int("pmiid", c.ticket.id).End(), "initack")
	if err != nil {
		return position{}, err
	}
	for range 3 {
		setting, err := ask(ctx, c, nil, "set")
		if err != nil {
			return position{}, err
		}
		r.fields = append(r.fields, setting.fields...)
	}
	rank, rankErr := r.number("rank")
	size, sizeErr := r.number("size")
	return position{rank, size}, errors.Join(rankErr, sizeErr)
}

// release lets the server close first. A ticket is good for one live connection, so an Init that came before the server
// had seen this one end would be turned away.
func (c dialedConn) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	err := unix.Shutdown(int(c.socket), unix.SHUT_WR)
	for err == nil {
		_, err = c.socket.receive(ctx, make([]byte, 512), nil)
	}
	// This lock is never released, so that an abort cannot write to the next owner of the descriptor's number.
	c.writing <- struct{}{}
	_ = unix.Close(int(c.socket))
	claimed.Delete(c.ticket)
}

// ask does an exchange, and turns a refusal into an error.
func ask(ctx context.Context, s server, request []byte, replyCmd string) (reply, error) {
	r, err := s.exchange(ctx, request, replyCmd)
	if err != nil {
		return reply{}, err
	}
	return r, r.refusal()
}
