// Package pmix is the service by which a node speaks PMIx, the only protocol that Open MPI has.
//
// It writes the variables that offer PMIx, and relays the ranks' connections to the helper muster-pmix, which alone loads
// OpenPMIx's library. So Muster's own commands stay static, and a job that never connects never starts the helper. The
// helper turns the library's upcalls into the reports of package msg, and this package passes those on unchanged.
//
// [Service] and its parts belong to the event loop. Goroutines carry the relayed bytes.
package pmix

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/pmi/nodemap"
)

// Config is what the service needs of its node and its process.
type Config struct {
	node.Core
	IO         *ioloop.Loop
	System     sys.System
	Hostname   string
	IsAgent    bool
	Account    *limits.Account
	Cleaner    node.Cleaner
	Supervisor *sys.Supervisor
	KeeperPID  func() int // All ranks are below that process. It is 0 once that is gone.
}

// hostName is what the ranks are to call their host.
func (c *Config) hostName() string { return cmp.Or(c.Options.Name, c.Hostname) }

// A Service is a [node.Service]. It keeps what the helper has to be told, since that may start at any time, or never.
type Service struct {
	config *Config
	server *server

	groups     map[int]*group
	introduced map[int]msg.Launch // the groups that have no rank here
	fetches    []msg.Fetch        // wait for the helper to know their group
}

type group struct {
	*node.Group
	offers     map[*node.Program]*Offer
	isPrepared bool
}

// New returns a service that has no groups, and does not listen yet.
func New(config Config) *Service {
	s := &Service{config: &config, groups: map[int]*group{}, introduced: map[int]msg.Launch{}}
	s.server = &server{config: s.config, started: s.helperStarted}
	return s
}

// Add is part of [node.Service].
func (s *Service) Add(g *node.Group) error {
	s.groups[g.Group] = &group{Group: g, offers: map[*node.Program]*Offer{}}
	return nil
}

// Prepare is part of [node.Service].
func (s *Service) Prepare(prepared *node.Group, done func(error)) {
	g := s.groups[prepared.Group]
	o := &offerer{config: s.config, server: s.server, group: g}
	o.offerAll(func(err error) {
		g.isPrepared = true
		if err == nil {
			s.register(g)
		}
		s.passFetches()
		done(err)
	})
}

// RankEnv is part of [node.Service].
func (s *Service) RankEnv(r *node.Rank) spec.Env {
	if offer := s.groups[r.Proc.Group].offers[r.Program]; offer != nil {
		return offer.RankEnv(r.Local)
	}
	return nil
}

// Obey is part of [node.Service].
func (s *Service) Obey(order msg.Order) {
	switch order := order.(type) {
	case msg.Helper:
		s.server.start(Launch{Program: order.Program})
	case msg.Mapped:
		if g := s.groups[order.Group]; g != nil {
			s.register(g)
		}
	case msg.Introduce:
		s.introduced[order.Group] = order.Launch
		s.introduce(order.Launch)
	case msg.Fetch:
		s.fetches = append(s.fetches, order)
		s.passFetches()
	case msg.Answer, msg.FenceDone, msg.Reopen, msg.PeerGroup, msg.ForgetPeer, msg.Failed:
		s.server.send(order)
	case msg.Retire:
		delete(s.groups, order.Group)
		delete(s.introduced, order.Group)
		s.server.send(order)
		s.passFetches()
	}
}

// Waits is part of [node.Service]. It knows only of the fences of a whole group: see fences.go.
func (s *Service) Waits() []msg.Wait {
	if s.server.relay == nil {
		return nil
	}
	return s.server.relay.fences.waits(time.Now())
}

// RankEnded is part of [node.Service]. A rank's last reports are in already: see [Sync].
func (*Service) RankEnded(*node.Rank) {}

// Close is part of [node.Service].
func (s *Service) Close(done func()) { s.server.close(done) }

func (s *Service) helperStarted() {
	for _, number := range slices.Sorted(maps.Keys(s.groups)) {
		s.register(s.groups[number])
	}
	for _, launch := range s.introduced {
		s.introduce(launch)
	}
	s.passFetches()
}

// register needs the helper, the group's offers and its map. It is called whenever one of them comes.
func (s *Service) register(g *group) {
	if !s.server.isRunning() || len(g.offers) == 0 || g.IsAbandoned() || g.Map == "" {
		return
	}
	order := s.registration(g.Launch)
	order.Crowded = g.Crowded
	for _, seat := range g.Seats {
		order.CPUs = append(order.CPUs, seat.CPUs)
	}
	s.config.Cleaner.RemoveAfterGroup(g.Group, program.LeftoverFiles(program.PMIx, order.Namespace)...)
	nodes, err := nodemap.Parse(g.Map, g.Size) // The helper reports a bad map.
	s.server.register(order, err == nil && nodes.LocalSize(g.Ranks[0]) > len(g.Ranks))
}

func (s *Service) introduce(launch msg.Launch) {
	if s.server.isRunning() {
		s.server.send(s.registration(launch))
	}
}

func (s *Service) registration(launch msg.Launch) Register {
	order := Register{
		Group: launch.Group, Namespace: Namespace(launch.Namespace, launch.Group), Size: launch.Size,
		Universe: universeOf(launch, s.config.System), Map: launch.Map, HostNames: launch.HostNames, Ranks: launch.Ranks,
		Spawner: launch.Spawner, ByNode: launch.ByNode,
	}
	if launch.Spawner != nil {
		order.ParentPort, _ = launch.Apps[0].Env.Lookup("OMPI_PARENT_PORT")
	}
	for _, app := range launch.Apps {
		order.Apps = append(order.Apps, RegisteredApp{Size: app.Ranks, Dir: app.Dir, Command: InfoText(app.Args)})
	}
	return order
}

// passFetches holds back those for a group that is still being prepared. Its ranks on other nodes may be running already.
func (s *Service) passFetches() {
	if !s.server.isRunning() {
		return
	}
	var held []msg.Fetch
	for _, fetch := range s.fetches {
		if g := s.groups[fetch.Group]; g != nil && !g.isPrepared {
			held = append(held, fetch)
		} else {
			s.server.send(fetch)
		}
	}
	s.fetches = held
}
