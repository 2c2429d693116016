// Package resident is the server that outlives jobs. It serves joined jobs, spaces and barriers for scripts, and
// published names. The package also has the messages of its clients, and mpiexec's client for names.
//
// Whatever has been let in belongs to one event loop.
package resident

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/names"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/kvs"
)

// lingering is how long a server that has run its last job waits for its clients to take their last messages.
const lingering = 3 * time.Second

// Options say whom a server lets in, and how much they may use.
type Options struct {
	Secret *trust.Secret // nil lets in only this user, from this host

	MaxConnections, MaxJobs, MaxBytes int
	RequestTime                       time.Duration // that a client has for its first message, once it has been let in

	Say func(line string) // called on the loop, so it must not block
}

// A Server is one resident server.
type Server struct {
	loop     *ioloop.Loop
	listener *net.TCPListener
	lobby    *tcplink.Lobby
	types    link.Types

	clients     map[*client]struct{}
	requestTime time.Duration
	maxClients  int
	full        string // the cause of a refusal at that limit
	leaving     bool   // the loop stops with the last client

	store    *kvs.Store // the budget that all others share
	jobs     *jobs
	spaces   *spaces
	barriers barriers
	names    *names.Table
}

// New returns a server for a listener from [tcplink.Listen], which it takes over.
func New(listener *net.TCPListener, options Options) (s *Server, err error) {
	s = &Server{listener: listener, clients: map[*client]struct{}{}, store: kvs.NewStore(options.MaxBytes), barriers: barriers{}}
	s.requestTime, s.types = options.RequestTime, link.NewTypes(Messages()...)
	seats, err := s.shareDescriptors(options.MaxConnections)
	if err != nil {
		return nil, err
	}
	if s.lobby, err = tcplink.NewLobby(listener, tcplink.Resident, options.Secret, seats); err != nil {
		return nil, err
	}
	if s.loop, err = ioloop.New(); err != nil {
		return nil, err
	}
	s.jobs = newJobs(loop.Over(s.loop), s.store, options)
	s.spaces = newSpaces(s.store.Sibling(), options.MaxBytes)
	s.names = names.NewTable(s.store)
	return s, nil
}

// shareDescriptors sets the limit on clients and returns the size of the lobby, so that accept never runs out.
func (s *Server) shareDescriptors(maxConnections int) (seats int, err error) {
	var files unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &files); err != nil {
		return 0, err
	}
	const reserved = 24
	available := max(int(min(files.Cur, 1<<30))-reserved, 4)
	seats = min(tcplink.MaxHandshakes, available/4)
	limit := "-max-connections"
	if s.maxClients = min(maxConnections, available-seats); s.maxClients < maxConnections {
		limit = "ulimit -Hn"
	}
	s.full = fmt.Sprintf("the server is at its limit of %d connections (%s)", s.maxClients, limit)
	return seats, nil
}

// Run serves until the context ends, or until [Server.StopWhenIdle] has its way. Clients' connections are left for
// the end of the process to close.
func (s *Server) Run(ctx context.Context) error {
	defer s.loop.Close()
	defer context.AfterFunc(ctx, func() { s.loop.Post(s.loop.Stop) })()
	var accepting sync.WaitGroup
	accepting.Go(func() {
		s.lobby.AcceptAll(func(peer tcplink.Connection) { s.loop.Post(func() { s.admit(peer) }) })
	})
	defer accepting.Wait()
	return errors.Join(s.loop.Run(), s.listener.Close())
}

// StopWhenIdle makes Run return once no job is running. Any goroutine may call it.
func (s *Server) StopWhenIdle() {
	s.loop.Post(func() {
		s.jobs.whenIdle(func() {
			s.leaving = true
			s.loop.After(lingering, s.loop.Stop)
			s.stopIfDeserted()
		})
	})
}

func (s *Server) stopIfDeserted() {
	if s.leaving && len(s.clients) == 0 {
		s.loop.Stop()
	}
}

// admit takes over a link whose peer is trusted.
func (s *Server) admit(peer tcplink.Connection) {
	c := &client{server: s, link: peer.Link, address: peer.Socket.RemoteAddr().String()}
	peer.Attach(s.loop, s.types, c)
	if len(s.clients) >= s.maxClients {
		c.refuse(s.full)
		return
	}
	s.clients[c] = struct{}{}
	c.silence = s.loop.After(s.requestTime, func() { c.refuse(fmt.Sprintf("no request came within %v", s.requestTime)) })
	peer.Send(tcplink.Welcome{})
}

// status calls then once the jobs have heard from their nodes, or have given them their time.
func (s *Server) status(then func(ServerStatus)) {
	s.jobs.status(func(jobs []JobStatus) {
		status := ServerStatus{Connections: len(s.clients), Bytes: s.store.Size(), Jobs: jobs, Barriers: s.barriers.status(), Names: s.names.Services()}
		status.Spaces, status.Gets = s.spaces.status()
		then(status)
	})
}
