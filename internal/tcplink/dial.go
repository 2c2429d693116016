// Package tcplink opens links over TCP between ends that trust each other: by TLS if they share a secret, and otherwise
// by being one user's processes on one host. All of it blocks, so none of it is for a loop.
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

// A Dialer says how to reach a server.
type Dialer struct {
	Address     string
	Secret      *trust.Secret // nil trusts only a server of this user, on this host
	Service     Service
	HostTimeout time.Duration
	Say         func(line string) // told once if the server is not there yet; may be nil
}

// A Connection is an open link and its socket. It is not attached to a loop.
type Connection struct {
	*link.Link
	Socket *net.TCPConn
	Stream *tls.Conn // under the link, which reads no further than its last message; nil without a secret
}

// Dial keeps trying until the server lets it in or turns it away, or the context ends.
func (d Dialer) Dial(ctx context.Context) (c Connection, err error) {
	var config *tls.Config
	if d.Secret != nil {
		if config, err = d.Service.clientTLS(d.Secret); err != nil {
			return c, err
		}
	}
	obstacle := errNeverAnswering
	for pause := 10 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, time.Second) {
		if c, err = d.try(ctx, config); err == nil {
			return c, nil
		} else if !mayPass(err) {
			return c, fmt.Errorf("%s: %w", d.Address, err)
		} else if deadline, has := ctx.Deadline(); ctx.Err() != nil || has && time.Now().After(deadline) {
			<-ctx.Done() // a socket's deadline can pass a moment before the context's
			break
		}
		if obstacle = Cause(err); d.Say != nil {
			d.Say(fmt.Sprintf("waiting for the server at %s: %v", d.Address, obstacle))
			d.Say = nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause/2 + rand.N(pause/2)): // or a crowd would come back as one
		}
	}
	return Connection{}, fmt.Errorf("cannot reach %s: %w", d.Address, obstacle)
}

// mayPass reports whether an error is one that a server, its host or its name gives while it comes up.
func mayPass(err error) bool {
	if op, fromNetwork := errors.AsType[*net.OpError](err); fromNetwork {
		return op.Op != "remote error" && op.Op != "local error" && !errors.Is(err, errRemote) // those two are TLS's alerts
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errHungUp)
}

// Cause returns what a user needs of the error of a connection.
func Cause(err error) error {
	if errno, found := errors.AsType[syscall.Errno](err); found {
		return errno
	} else if lookup, found := errors.AsType[*net.DNSError](err); found {
		return errors.New(lookup.Err)
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errHungUp
	} else if os.IsTimeout(err) {
		return errNeverAnswering
	}
	return err
}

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
	inTime := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	if c.Link, err = enter(c); !inTime() && err == nil {
		err = errHungUp
	}
	if err != nil {
		_ = conn.Close() // nothing of ours is on its way
	}
	return c, err
}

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
		if string(plain.RecordHeader[:]) == "MUSTE" { // as much of a link's greeting as TLS reads
			return nil, errServerIsPlain
		}
		return nil, link.ErrStranger
	}
	return l, explainRole(err)
}

// openPlain makes sure of the server, since any user can take a free port, and a job's server has power over its nodes.
func openPlain(conn *net.TCPConn) (*link.Link, error) {
	l, err := link.Open(conn) // first, since a socket has no owner until it is accepted
	if err != nil {
		return nil, err
	}
	switch uid, err := peerUID(conn); {
	case errors.Is(err, trust.ErrUnknownPeer):
		return nil, errHungUp
	case err != nil:
		return nil, fmt.Errorf("cannot tell whose server it is, so it takes a secret: %w", err)
	case uid != os.Geteuid():
		return nil, fmt.Errorf("the server belongs to another user (uid %d), so it takes a secret", uid)
	}
	return l, nil
}
