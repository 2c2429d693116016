// Package singleton is the source for an MPI program that was started alone, and has started mpiexec in order to spawn.
//
// That program is the one rank of the first group. The groups that it spawns come from another source, which this one wraps.
// Everything here belongs to the event loop.
package singleton

import (
	"fmt"

	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/pmiserver"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// Config is what a source needs of its node and its process.
type Config struct {
	node.Core
	IO  *ioloop.Loop
	Who spec.Singleton
}

// A Source is a [node.Source]. It has ended when both the singleton and the source of the spawned groups have.
type Source struct {
	node.Source // of the spawned groups
	config      Config
	pmi         *pmiserver.Service

	process *process      // is nil before it has been reached, and after it has ended
	remains *node.Remains // is nil until the source of the spawned groups has ended
}

// New returns a source that is of no use until Wrap.
func New(config Config) *Source { return &Source{config: config} }

// Wrap takes the source of the spawned groups, which must report its end to SpawnedEnded.
func (s *Source) Wrap(spawned node.Source, pmi *pmiserver.Service) { s.Source, s.pmi = spawned, pmi }

// Prepare is part of [node.Source].
func (s *Source) Prepare(g *node.Group, done func(error)) {
	if g.Group > 0 {
		s.Source.Prepare(g, done)
	} else {
		done(nil)
	}
}

// Start is part of [node.Source].
func (s *Source) Start(ranks []*node.Rank) error {
	r := ranks[0]
	if r.Proc.Group > 0 {
		return s.Source.Start(ranks)
	}
	var socket int
	var err error
	s.config.Tasks.InTurn(func() { socket, err = sys.ConnectOnLoopback(s.config.Who.Port) }, func() {
		if err == nil {
			err = s.adopt(r, socket)
		}
		if err != nil {
			s.config.Ranks.NotStarted(r)
			s.config.Ranks.LaunchFailed(r.Group, fmt.Errorf("cannot reach the program that started mpiexec, on port %d: %w", s.config.Who.Port, err))
		}
	})
	return nil
}

// adopt takes over the socket.
func (s *Source) adopt(r *node.Rank, socket int) (err error) {
	if s.config.Stage() != node.Active {
		sys.Close(socket)
		return nil
	}
	p := &process{core: s.config.Core, pmi: s.pmi, rank: r, pid: s.config.Who.PID, ended: s.processEnded}
	p.conn, err = s.config.IO.Conn(socket, p)
	if err != nil {
		sys.Close(socket)
		return err
	}
	s.process = p
	p.begin()
	return nil
}

// End is part of [node.Source].
func (s *Source) End(how node.End) {
	if s.remains == nil {
		s.Source.End(how)
	}
	if s.process != nil {
		s.process.stop(how.Signal)
	}
}

// SpawnedEnded stands in for [node.Core.SourceEnded] in the source of the spawned groups.
func (s *Source) SpawnedEnded(remains node.Remains) {
	s.remains = &remains
	s.reportIfEnded()
}

func (s *Source) processEnded() {
	s.process = nil
	s.reportIfEnded()
}

func (s *Source) reportIfEnded() {
	if s.remains != nil && s.process == nil {
		s.config.SourceEnded(*s.remains)
	}
}
