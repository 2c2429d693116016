// Package resident is the server that outlives jobs. It serves joined jobs, spaces and barriers for scripts, and
// published names. The package also has the messages of its clients, and mpiexec's client for names.
//
// Package tcplink decides who is let in. From then on a connection belongs to the server's one event loop, as does all
// its state, and other goroutines may only call [Server.StopWhenIdle]. Nothing is kept on disk, and no process is started.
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

// Options say whom a server lets in, and how much they may use.
type Options struct {
	Secret *trust.Secret // With a nil Secret, only this user is let in, and only from this host.

	MaxConnections, MaxJobs, MaxBytes int
	RequestTime                       time.Duration // RequestTime is how long a client that has been let in has for its first message.

	// IsInJoin is for the server of a join -serve, which ends with its job. A job begins there only when its rank 0 comes.
	IsInJoin bool

	Say func(line string) // Say is called on the loop, so it must not block.
}

// A Server is one resident server.
type Server struct {
	loop          *ioloop.Loop
	stopListening func() error
	lobby         *tcplink.Lobby
	types         link.Types

	clients     map[*client]struct{}
	requestTime time.Duration
	maxClients  int
	fullCause   string    // fullCause is what a client is told when it is refused at that limit.
	farewell    *Farewell // farewell is nil until the server is to stop when it is idle.
	isStopping  bool      // isStopping says that the loop stops when the last client has gone.

	store    *kvs.Store // The limit of store is shared by all that follows.
	jobs     *jobs
	spaces   *spaces
	barriers barriers
	names    *names.Table

	publishers map[string]*publisher // publishers has those that take letters, by their addresses.
}

// New returns a server for a listener from [tcplink.Listen], which it takes over.
func New(listener *net.TCPListener, options Options) (s *Server, err error) {
	s = &Server{stopListening: sync.OnceValue(listener.Close), clients: map[*client]struct{}{}, store: kvs.NewStore(options.MaxBytes), barriers: barriers{}}
	s.requestTime, s.types = options.RequestTime, link.NewTypes(Messages()...)
	handshakes, err := s.shareDescriptors(options.MaxConnections)
	if err != nil {
		return nil, err
	}
	s.lobby, err = tcplink.NewLobby(listener, tcplink.Resident, options.Secret, handshakes)
	if err != nil {
		return nil, err
	}
	s.loop, err = ioloop.New()
	if err != nil {
		return nil, err
	}
	s.jobs = newJobs(loop.Over(s.loop), s.store, options, s.stopIfIdle)
	s.spaces = newSpaces(s.store.Sibling(), options.MaxBytes)
	s.names, s.publishers = names.NewTable(s.store), map[string]*publisher{}
	return s, nil
}

// shareDescriptors sets the limit on clients and returns the size of the lobby, so that accept never runs out.
func (s *Server) shareDescriptors(maxConnections int) (handshakes int, err error) {
	var files unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &files); err != nil {
		return 0, err
	}
	const reserved = 24
	available := max(int(min(files.Cur, 1<<30))-reserved, 4)
	handshakes = min(tcplink.MaxHandshakes, available/4)
	limit := "-max-connections"
	s.maxClients = min(maxConnections, available-handshakes)
	if s.maxClients < maxConnections {
		limit = "ulimit -Hn"
	}
	s.fullCause = fmt.Sprintf("the server is at its limit of %d connections (%s)", s.maxClients, limit)
	return handshakes, nil
}

// Run serves until the context ends, or until no job is left after [Server.StopWhenIdle]. Clients' connections are left for
// the end of the process to close.
func (s *Server) Run(ctx context.Context) error {
	defer s.loop.Close()
	defer context.AfterFunc(ctx, func() { s.loop.Post(s.loop.Stop) })()
	var accepting sync.WaitGroup
	accepting.Go(func() {
		s.lobby.AcceptAll(func(peer tcplink.Connection) { s.loop.Post(func() { s.admit(peer) }) })
	})
	defer accepting.Wait()
	return errors.Join(s.loop.Run(), s.stopListening())
}

// admit takes over a link whose peer is trusted.
func (s *Server) admit(peer tcplink.Connection) {
	c := &client{server: s, link: peer.Link, address: peer.Socket.RemoteAddr().String()}
	peer.Attach(s.loop, s.types, c)
	if len(s.clients) >= s.maxClients {
		c.refuse(s.fullCause)
		return
	}
	s.clients[c] = struct{}{}
	c.requestTimer = s.loop.After(s.requestTime, func() { c.refuse(fmt.Sprintf("no request came within %v", s.requestTime)) })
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
