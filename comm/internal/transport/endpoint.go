package transport

import (
	"container/list"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/netif"
)

// Config describes a rank's place in its job.
type Config struct {
	Identity
	Size       int
	Node       int
	LocalRanks int    // on its node
	IsSpread   bool   // Some ranks are on other nodes.
	Interface  string // a name or a range, as for -iface; "" for any
	Poller     *Poller
}

// spareCallers is how many may have yet to prove themselves, beyond one for each rank. One more ends the oldest, so strangers
// cannot use up the descriptors. There is no deadline, since a rank may be stopped by a debugger for any time.
const spareCallers = 64

// An Endpoint is where a rank makes and takes connections.
type Endpoint struct {
	config    Config
	address   Address
	networks  []netip.Prefix
	listeners []net.Listener
	serving   sync.WaitGroup

	mu       sync.Mutex
	unproved list.List // of net.Conn, oldest first
	isClosed bool
}

// Listen opens a TCP port only if the job has other nodes.
func Listen(config Config) (*Endpoint, error) {
	e := &Endpoint{config: config, address: Address{Node: config.Node, Key: []byte(rand.Text()), Socket: "@muster-comm-" + rand.Text()}}
	local, err := net.Listen("unix", e.address.Socket)
	if err != nil {
		return nil, err
	}
	e.listeners = append(e.listeners, local)
	if config.IsSpread {
		if err := e.listenOnNetwork(); err != nil {
			e.Close()
			return nil, err
		}
	}
	return e, nil
}

func (e *Endpoint) listenOnNetwork() (err error) {
	e.networks, err = netif.Own()
	if err != nil {
		return err
	}
	var only netip.Addr
	if which := e.config.Interface; which != "" {
		only, err = netif.Choose(which)
		if err != nil {
			return fmt.Errorf("-iface %s: %w", which, err)
		}
		e.address.Hosts = []netip.Addr{only}
	} else {
		e.address.Hosts = everyHost(e.networks)
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false) // It is slower, and of no use here.
	listener, err := config.Listen(context.Background(), "tcp", (&net.TCPAddr{IP: only.AsSlice()}).String())
	if err != nil {
		return err
	}
	e.listeners = append(e.listeners, listener)
	e.address.Port = uint16(listener.Addr().(*net.TCPAddr).Port)
	return nil
}

// everyHost puts loopback last, for nodes that share a host.
func everyHost(networks []netip.Prefix) (hosts []netip.Addr) {
	for _, network := range networks {
		if !network.Addr().IsLoopback() && len(hosts) < maxHosts-1 {
			hosts = append(hosts, network.Addr())
		}
	}
	return append(hosts, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
}

// Address returns what the other ranks need.
func (e *Endpoint) Address() Address { return e.address }

// Serve hands each caller that has proved itself to a function, on a goroutine of its own. If the endpoint cannot take callers,
// as for want of descriptors, it reports that to fail.
func (e *Endpoint) Serve(take func(*Caller), fail func(error)) {
	for _, listener := range slices.Clone(e.listeners) {
		e.serving.Go(func() { e.accept(listener, take, fail) })
	}
}

func (e *Endpoint) accept(listener net.Listener, take func(*Caller), fail func(error)) {
	const pause, mostPauses = 10 * time.Millisecond, 500
	for pauses := 0; ; {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			pauses = 0
			e.admit(conn, take)
		case errors.Is(err, net.ErrClosed):
			return
		case pauses == mostPauses:
			fail(err)
			return
		default: // Strangers may hold the descriptors.
			pauses++
			e.endOldest(0)
			time.Sleep(pause)
		}
	}
}

func (e *Endpoint) admit(conn net.Conn, take func(*Caller)) {
	e.mu.Lock()
	place := e.unproved.PushBack(conn)
	if e.isClosed {
		_ = conn.Close()
	}
	e.mu.Unlock()
	e.endOldest(e.config.Size + spareCallers)
	e.serving.Go(func() {
		defer func() { _ = conn.Close() }() // A link has a duplicate.
		caller, err := checkCaller(conn, e.config.Identity, e.address.Key)
		e.mu.Lock()
		e.unproved.Remove(place)
		e.mu.Unlock()
		if err == nil && caller.Rank >= 0 && caller.Rank < e.config.Size && caller.Rank != e.config.Rank {
			take(&Caller{Identity: caller, endpoint: e, conn: conn})
		}
	})
}

// endOldest hangs up on one caller if more than so many have yet to prove themselves.
func (e *Endpoint) endOldest(most int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.unproved.Len() > most {
		_ = e.unproved.Remove(e.unproved.Front()).(net.Conn).Close()
	}
}

// Close returns when the functions of Serve have. The links stay open.
func (e *Endpoint) Close() {
	for _, listener := range e.listeners {
		_ = listener.Close()
	}
	e.mu.Lock()
	e.isClosed = true
	for place := e.unproved.Front(); place != nil; place = place.Next() {
		_ = place.Value.(net.Conn).Close()
	}
	e.mu.Unlock()
	e.serving.Wait()
}

// A Caller is a rank that waits for Accept. Without that it is declined.
type Caller struct {
	Identity
	endpoint *Endpoint
	conn     net.Conn
}

// Accept does not wait.
func (c *Caller) Accept() (link Link, err error) {
	local, isLocal := c.conn.(*net.UnixConn)
	memory := -1
	if isLocal {
		memory, err = newSharedMemory(ringSize(c.endpoint.config.LocalRanks))
		if err != nil {
			return nil, err
		}
		defer unix.Close(memory)
	}
	link, err = c.endpoint.newLink(c.conn, c.Rank, memory, false)
	if errors.Is(err, net.ErrClosed) { // It has been ended as the oldest, just as it proved itself.
		return nil, ErrDeclined
	}
	if err != nil {
		return nil, err
	}
	// If the caller is gone, the link shows that.
	if isLocal {
		_, _, err = local.WriteMsgUnix([]byte{1}, unix.UnixRights(memory), nil)
	} else {
		_, err = c.conn.Write([]byte{1})
	}
	if errors.Is(err, unix.ETOOMANYREFS) { // Too many descriptors are on their way. The caller will try again.
		link.Close()
		return nil, ErrDeclined
	}
	return link, nil
}

// newLink makes one of a duplicate of a connection's socket, which Go's poller does not know. The memory is -1 for TCP.
func (e *Endpoint) newLink(conn net.Conn, peer, memory int, isCaller bool) (Link, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	w := watch{poller: e.config.Poller, peer: peer}
	var dupErr error
	err = raw.Control(func(socket uintptr) { w.socket, dupErr = unix.FcntlInt(socket, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(err, dupErr); err != nil {
		return nil, err
	}
	var link Link
	if memory < 0 {
		link = newTCP(w)
	} else if link, err = newShared(w, memory, isCaller); err != nil {
		_ = unix.Close(w.socket)
		return nil, err
	}
	if err := w.control(unix.EPOLL_CTL_ADD, unix.EPOLLIN); err != nil {
		link.Close()
		return nil, err
	}
	return link, nil
}
