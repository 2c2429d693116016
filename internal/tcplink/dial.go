// Package tcplink opens links over TCP between ends that trust each other: by TLS if they share a secret, and otherwise
// by being one user's processes on one host.
//
// One end calls [Listen] and gives the listener to a [Lobby]. It is a resident server, or a job that waits for its agents.
// The other end uses a [Dialer]. Each gets a [Connection] only once the other has proved itself, so no message of a
// stranger is ever decoded. The listening end then sends [Welcome] or [Refused], and all that follows is the caller's.
//
// All of it blocks, so none of it is for a loop.
package tcplink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
)

var (
	errRemote         = errors.New("a server that is not on loopback needs a secret; give -secret-file or MUSTER_SECRET_FILE")
	errServerIsPlain  = errors.New("the server has no secret, and this client has one")
	errHungUp         = errors.New("the connection was closed")
	errNeverAnswering = errors.New("no answer")
)

// A Dialer says how to reach a listening end.
type Dialer struct {
	Address     string
	Secret      *trust.Secret // With a nil Secret, only a server of this user on this host is trusted.
	Service     Service
	HostTimeout time.Duration
	Say         func(line string) // Say is called once if nothing answers yet. It may be nil.
}

// A Connection is an open link and its socket. It is not attached to a loop.
type Connection struct {
	*link.Link
	Socket *net.TCPConn
	Stream *tls.Conn // Stream is nil without a secret. The link reads it no further than its last message.
}

// Dial keeps trying until the listening end lets it in or turns it away, or the context ends.
func (d Dialer) Dial(ctx context.Context) (Connection, error) {
	config, err := d.Service.diallingTLS(d.Secret)
	if err != nil {
		return Connection{}, err
	}
	obstacle := errNeverAnswering
	for pause := 10 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, time.Second) {
		c, err := d.try(ctx, config)
		if err == nil {
			return c, nil
		}
		if !IsTransient(err) {
			return Connection{}, fmt.Errorf("%s: %w", d.Address, err)
		}
		if isOver(ctx) { // The attempt was cut short, so its error says less than the one before.
			if isLookup(err) && errors.Is(obstacle, errNeverAnswering) {
				obstacle = Cause(err)
			}
			<-ctx.Done()
			break
		}
		obstacle = Cause(err)
		if d.Say != nil {
			d.Say(fmt.Sprintf("waiting for the server at %s: %v", d.Address, obstacle))
			d.Say = nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause/2 + rand.N(pause/2)): // The pause is random, or many clients would come back at once.
		}
	}
	return Connection{}, fmt.Errorf("cannot reach %s: %w", d.Address, obstacle)
}

// isOver also looks at the clock, since a socket's deadline can pass a moment before the context's.
func isOver(ctx context.Context) bool {
	deadline, hasDeadline := ctx.Deadline()
	return ctx.Err() != nil || (hasDeadline && time.Now().After(deadline))
}

// IsTransient reports whether an error is one that the listening end, its host or its name gives while it comes up.
func IsTransient(err error) bool {
	if op, fromNetwork := errors.AsType[*net.OpError](err); fromNetwork {
		return op.Op != "remote error" && op.Op != "local error" && !errors.Is(err, errRemote) // The two operations are TLS's alerts.
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errHungUp)
}

// Cause returns what a user needs of the error of a connection.
func Cause(err error) error {
	if lookup, found := errors.AsType[*net.DNSError](err); found {
		return lookupCause(lookup)
	}
	if errno, found := errors.AsType[syscall.Errno](err); found {
		return errno
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errHungUp
	}
	if os.IsTimeout(err) {
		return errNeverAnswering
	}
	return err
}

func isLookup(err error) bool {
	_, found := errors.AsType[*net.DNSError](err)
	return found
}

// lookupCause drops Go's words, since its "server misbehaving" is read as being about our server. A cluster's DNS causes that
// for any name that it lacks, if the last place in which it is looked for is out of reach.
func lookupCause(lookup *net.DNSError) error {
	detail := ""
	switch {
	case lookup.IsTimeout:
		detail = " (DNS does not answer)"
	case !lookup.IsNotFound:
		detail = " (the DNS query failed)"
	}
	return fmt.Errorf("the name %s does not resolve%s", lookup.Name, detail)
}

// try makes one attempt. The configuration is nil without a secret.
func (d Dialer) try(ctx context.Context, config *tls.Config) (Connection, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	dialer := net.Dialer{KeepAlive: -1, Control: func(_, address string, socket syscall.RawConn) error {
		if to, _ := netip.ParseAddrPort(address); config == nil && !to.Addr().IsLoopback() {
			return errRemote
		}
		return sys.KeepAlive(socket, d.HostTimeout)
	}}
	conn, err := dialer.DialContext(ctx, "tcp", d.Address)
	if errors.Is(err, errRemote) {
		return Connection{}, errRemote
	} else if err != nil {
		return Connection{}, err
	}
	c := Connection{Socket: conn.(*net.TCPConn)}
	if config != nil {
		c.Stream = tls.Client(conn, config)
	}
	stopAlarm := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	c.Link, err = enter(c)
	wasInTime := stopAlarm()
	if err == nil && !wasInTime {
		err = errHungUp
	}
	if err != nil {
		_ = conn.Close() // Nothing of ours is on its way, so nothing is lost.
	}
	return c, err
}

// enter opens the link, and waits to be let in.
func enter(c Connection) (l *link.Link, err error) {
	if c.Stream == nil {
		l, err = openPlain(c.Socket)
	} else {
		l, err = openTLS(c.Stream)
	}
	if err != nil {
		return nil, err
	}
	_, err = Await[Welcome](l)
	return l, err
}

func openTLS(stream *tls.Conn) (*link.Link, error) {
	l, err := link.Open(stream)
	if plain, found := errors.AsType[tls.RecordHeaderError](err); found {
		if string(plain.RecordHeader[:]) == "MUSTE" { // This is as much of a link's greeting as TLS reads.
			return nil, errServerIsPlain
		}
		return nil, link.ErrStranger
	}
	return l, explainRole(err)
}

// openPlain makes sure of the server, since any user can take a free port, and a job's server has power over its nodes.
func openPlain(conn *net.TCPConn) (*link.Link, error) {
	l, err := link.Open(conn) // This comes first, since a socket has no owner until it is accepted.
	if err != nil {
		return nil, err
	}
	uid, err := peerUID(conn)
	switch {
	case errors.Is(err, trust.ErrUnknownPeer):
		return nil, errHungUp
	case err != nil:
		return nil, fmt.Errorf("cannot tell whose server it is, so it takes a secret: %w", err)
	case uid != os.Geteuid():
		return nil, fmt.Errorf("the server belongs to another user (uid %d), so it takes a secret", uid)
	}
	return l, nil
}
