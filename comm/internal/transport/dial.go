package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// nextAddressAfter is how long one of a peer's addresses has to itself. A firewall may drop its packets in silence.
	nextAddressAfter = 250 * time.Millisecond
	connectTimeout   = time.Minute
)

// ErrDeclined says that the peer is there and has not taken the connection, as when it has made one itself. Try again.
var ErrDeclined = errors.New("it has declined the connection")

// A Callee is a rank that has proved itself, and waits for Join or Close.
type Callee struct {
	endpoint *Endpoint
	peer     int
	conn     net.Conn
	proof    proof
}

type route struct{ network, address string }

// Dial tries the ways to a peer, likeliest first, and keeps the first on which that peer answers.
func (e *Endpoint) Dial(ctx context.Context, peer Identity, address Address) (*Callee, error) {
	type result struct {
		callee *Callee
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	routes, results := e.routesTo(address), make(chan result)
	var winner *Callee
	var firstErr error
	for running := 0; running > 0 || (len(routes) > 0 && winner == nil); {
		var next <-chan time.Time
		if len(routes) > 0 && winner == nil {
			go func(r route) {
				callee, err := e.dialRoute(ctx, r, peer, address.Key)
				results <- result{callee, err}
			}(routes[0])
			routes, running = routes[1:], running+1
			next = time.After(nextAddressAfter)
		}
		select {
		case <-next:
		case r := <-results:
			running--
			switch {
			case r.err != nil:
				firstErr = cmp.Or(firstErr, r.err)
			case winner != nil:
				r.callee.Close()
			default:
				winner = r.callee
				cancel()
			}
		}
	}
	if winner != nil {
		return winner, nil
	}
	return nil, cmp.Or(firstErr, errors.New("it has no address that other nodes can reach"))
}

// routesTo has TCP for a peer of this node too, if that listens: containers of one host cannot reach each other's Unix sockets.
func (e *Endpoint) routesTo(address Address) (routes []route) {
	if address.Node == e.config.Node {
		routes = append(routes, route{"unix", address.Socket})
	}
	for _, host := range likeliestFirst(address.Hosts, e.networks) {
		routes = append(routes, route{"tcp", netip.AddrPortFrom(host, address.Port).String()})
	}
	return routes
}

func (e *Endpoint) dialRoute(ctx context.Context, r route, peer Identity, key []byte) (*Callee, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, r.network, r.address)
	if errors.Is(err, unix.EAGAIN) { // The queue of a Unix socket is full.
		return nil, ErrDeclined
	}
	if err != nil {
		return nil, err
	}
	c := &Callee{endpoint: e, peer: peer.Rank, conn: conn}
	stop := context.AfterFunc(ctx, c.Close)
	c.proof, err = checkListener(conn, e.config.Identity, peer, key)
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		c.Close()
		return nil, &HungUpError{r.address, err}
	}
	return c, nil
}

// A HungUpError is for a listener that has not proved itself. It may be the peer all the same, with too many strangers at its door.
type HungUpError struct {
	Address string
	Err     error
}

func (e *HungUpError) Error() string { return "greet " + e.Address + ": " + e.Err.Error() }

// Close is for a callee that is not wanted any more.
func (c *Callee) Close() { _ = c.conn.Close() }

// Join shows this side's proof, and waits for the peer's verdict.
func (c *Callee) Join(ctx context.Context) (Link, error) {
	defer c.Close()
	defer context.AfterFunc(ctx, c.Close)()
	if _, err := c.conn.Write(c.proof[:]); err != nil {
		return nil, ErrDeclined
	}
	local, isLocal := c.conn.(*net.UnixConn)
	if !isLocal {
		if _, err := io.ReadFull(c.conn, make([]byte, 1)); err != nil {
			return nil, ErrDeclined
		}
		return c.endpoint.newLink(c.conn, c.peer, -1, true)
	}
	control := make([]byte, unix.CmsgSpace(4))
	n, controlLength, _, _, err := local.ReadMsgUnix(make([]byte, 1), control)
	if n == 0 || err != nil {
		return nil, ErrDeclined
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLength])
	if err != nil || len(messages) == 0 { // The kernel drops a descriptor for which there is no room.
		return nil, unix.EMFILE
	}
	memory, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	defer unix.Close(memory[0])
	return c.endpoint.newLink(c.conn, c.peer, memory[0], true)
}
