package pmix

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
)

// A Relay is the port that ranks are told of. It exists before the helper does, and admits only this process's user.
// It belongs to the loop; goroutines copy the bytes, since they are another library's business.
type Relay struct {
	loop     *ioloop.Loop
	address  netip.AddrPort
	socket   int              // that listens
	watch    *ioloop.Watch    // on it, until the first call
	listener *net.TCPListener // after that
	events   RelayEvents
	port     int // of the helper; 0 while connections have to wait
	waiting  []*net.TCPConn
	fences   fenceWatchers

	// SharesHost says that ranks have neighbours that another helper serves. It holds for connections that have not been passed on.
	SharesHost bool
}

// RelayEvents are called on the loop.
type RelayEvents struct {
	Called func() // a rank has connected
	Failed func(err error)
}

// Listen opens a relay on loopback. Nearly every job has one and few use it, so until the first call it is only a socket
// on the loop: Go's own listener would start the runtime's poller and a goroutine.
func Listen(loop *ioloop.Loop, events RelayEvents) (*Relay, error) {
	socket, address, err := sys.ListenOnLoopback()
	if err != nil {
		return nil, fmt.Errorf("cannot listen on loopback for PMIx: %w", err)
	}
	r := &Relay{loop: loop, address: address, socket: socket, events: events}
	r.watch, err = loop.Watch(socket, ioloop.Readable, func(ioloop.Events) { r.beginAccepting() })
	if err != nil {
		return nil, errors.Join(err, unix.Close(socket))
	}
	return r, nil
}

func (r *Relay) beginAccepting() {
	defer r.watch.Close()
	fd, err := sys.Duplicate(r.socket)
	if err != nil {
		r.events.Failed(err)
		return
	}
	file := os.NewFile(uintptr(fd), "relay")
	defer file.Close()
	listener, err := net.FileListener(file)
	if err != nil {
		r.events.Failed(err)
		return
	}
	r.listener = listener.(*net.TCPListener)
	go r.acceptAll() // Close ends it.
}

// Address is where ranks connect.
func (r *Relay) Address() netip.AddrPort { return r.address }

// Close takes no more connections. Those that there are end with the helper.
func (r *Relay) Close() {
	r.watch.Close()
	if r.listener != nil {
		_ = r.listener.Close()
	}
	for _, rank := range r.waiting {
		_ = rank.Close()
	}
}

// LeadTo passes connections on to a port of the helper from now on, or with 0 has them wait.
func (r *Relay) LeadTo(port int) {
	r.port = port
	if port == 0 {
		return
	}
	for _, rank := range r.waiting {
		go r.carry(rank, port, r.SharesHost)
	}
	r.waiting = nil
}

func (r *Relay) acceptAll() {
	for {
		rank, err := r.listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			r.loop.Post(func() { r.events.Failed(err) })
			return
		}
		if !isOwn(rank) {
			_ = rank.Close()
			continue
		}
		r.loop.Post(func() {
			r.waiting = append(r.waiting, rank)
			r.events.Called()
			r.LeadTo(r.port)
		})
	}
}

func isOwn(conn *net.TCPConn) (own bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // If it fails, the caller is a stranger.
			uid, err := trust.PeerUID(int(fd))
			own = err == nil && uid == os.Geteuid()
		})
	}
	return own
}

func (r *Relay) carry(rank net.Conn, port int, widen bool) {
	helper, err := net.Dial("tcp4", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		_ = rank.Close()
		r.loop.Post(func() { r.events.Failed(err) })
		return
	}
	watcher := r.fences.add()
	defer r.fences.remove(watcher)
	(&passage{rank: watcher.tapRank(rank), helper: watcher.tapHelper(helper), widens: widen}).carry()
}
