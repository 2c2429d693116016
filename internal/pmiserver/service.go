// Package pmiserver is the service by which a node speaks PMI-1 and PMI-2 to its ranks.
//
// Package protocol answers the requests, without I/O. This package gives it what takes a descriptor, a file or a timer:
// the ranks' connections, the port and its callers, shared snapshots, the hardware topology and the wait of a second init.
//
// Everything here belongs to the event loop, but for the functions that say that they block.
package pmiserver

import (
	"maps"
	"slices"
	"syscall"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/pmiserver/protocol"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/kvs"
)

// Config is what the service needs of its node and its process.
type Config struct {
	node.Core
	IO       *ioloop.Loop
	Hostname string
	MaxBytes int // of keys and values
	Account  *limits.Account
	Cleaner  node.Cleaner
	Topology *Topology // is nil if the ranks are to get none
}

// A Service is a [node.Service].
type Service struct {
	config   Config
	server   *protocol.Server
	port     *Port // is nil unless ranks are to call
	topology topologyFile

	connections map[*node.Rank]*Connection
	groups      map[int]*group
}

type group struct {
	*node.Group
	reinits reinits
}

// New returns a service that has no groups.
func New(config Config) *Service {
	s := &Service{config: config, connections: map[*node.Rank]*Connection{}, groups: map[int]*group{}}
	s.topology = topologyFile{core: config.Core, cleaner: config.Cleaner, topology: config.Topology}
	memory := sharedMemory{config.Account, config.Log}
	s.server = protocol.New(config.Log.Named("pmi"), kvs.NewStore(config.MaxBytes), memory, config.Loop.Now, s.relay)
	return s
}

// Add is part of [node.Service].
func (s *Service) Add(g *node.Group) error {
	s.groups[g.Group] = &group{g, reinits{core: s.config.Core, group: g, answer: s.server.Answer}}
	return s.server.Add(g.Launch)
}

// Prepare is part of [node.Service].
func (s *Service) Prepare(g *node.Group, done func(error)) {
	if s.config.Options.Port && s.port == nil && len(g.Programs) > 0 {
		if err := s.listenOnLoopback(); err != nil {
			done(err)
			return
		}
	}
	var sharer spec.EnvSharer
	for _, p := range g.Programs {
		p.Env = sharer.Share(s.groupEnv(g, p.Env.Whole()))
		p.Connections++
	}
	done(nil)
}

// Obey is part of [node.Service].
func (s *Service) Obey(order msg.Order) {
	switch order := order.(type) {
	case msg.Mapped:
		s.server.Mapped(order)
	case msg.FenceDone:
		s.server.FenceDone(order)
	case msg.WatchBarriers:
		s.server.WatchBarriers(order)
	case msg.Reopen:
		s.server.Reopen(order)
	case msg.Answer:
		s.server.Answer(order)
	case msg.RankDied:
		s.rankDied(order)
	case msg.Retire:
		s.remove(order.Group)
	}
}

// rankDied signals only ranks that have sent init: MPI libraries catch SIGUSR1 from then on, and it would kill another.
func (s *Service) rankDied(order msg.RankDied) {
	g := s.groups[order.Group]
	if g == nil {
		return
	}
	s.server.RankDied(order)
	for _, r := range g.Members() {
		if c := s.connections[r]; c != nil && c.session.IsInited() {
			s.config.Ranks.Signal(r, syscall.SIGUSR1)
		}
	}
}

func (s *Service) remove(group int) {
	g := s.groups[group]
	if g == nil {
		return
	}
	for _, r := range g.Members() {
		s.hangUp(r)
	}
	s.server.Remove(group)
	delete(s.groups, group)
}

// Waits is part of [node.Service].
func (s *Service) Waits() []msg.Wait { return s.server.Waits() }

// RankEnded is part of [node.Service].
func (s *Service) RankEnded(r *node.Rank) {
	if c := s.connections[r]; c != nil {
		c.conn.Drain() // Its finalize or abort may still be unread.
	}
	s.hangUp(r)
}

// hangUp disconnects a rank for good.
func (s *Service) hangUp(r *node.Rank) {
	if c := s.connections[r]; c != nil {
		c.Close()
	}
	if s.port != nil {
		s.port.revoke(r)
	}
}

// Close is part of [node.Service].
func (s *Service) Close(done func()) {
	for _, group := range slices.Sorted(maps.Keys(s.groups)) {
		s.remove(group)
	}
	if s.port != nil {
		s.port.close()
	}
	done()
}

// relay passes on a report of the protocol's server, unless it is a request that the node answers itself.
func (s *Service) relay(report msg.Report) {
	switch report := report.(type) {
	case msg.Request:
		switch report.Op {
		case msg.OpGetTopology:
			s.topology.serve(report, s.server.Answer)
			return
		case msg.OpReinit:
			s.groups[report.Group].reinits.add(report)
			return
		}
	case msg.Inited:
		g := s.groups[report.Group].Group
		s.config.Cleaner.RemoveAfterGroup(g, program.LeftoverFiles(program.PMI, g.Space)...)
	}
	s.config.Report(report)
}
