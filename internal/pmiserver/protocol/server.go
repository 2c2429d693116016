// Package protocol answers the PMI-1 and PMI-2 requests of one node's ranks.
//
// It does no I/O and sets no timer. Package pmiserver feeds it bytes and the job's orders, and it writes replies to a [Conn] and
// hands reports to a function; neither may call back into it. It answers what it can from its copy of each group's own
// space, and asks the job the rest. It decides nothing about the job's fate.
package protocol

import (
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
	"github.com/muster/muster/pmi/nodemap"
)

// A Server holds the PMI state of one job on one node.
type Server struct {
	log    hclog.Logger
	memory Memory
	now    func() time.Time
	report func(msg.Report)
	store  *kvs.Store
	groups map[int]*group
	lastID uint64
	buffer []byte // in which replies are built
}

type group struct {
	msg.Launch
	space   *kvs.Space
	facts   map[string]string
	appnums map[int]int // by rank
	asked   map[msg.RequestID]pending

	barriers     map[string]*barrier // by the name that ranks give
	barrierBytes int                 // of those names
	watched      bool                // the job wants to hear of waiting ranks
	fenced       kvs.Version         // up to which puts have been reported
	deadRanks    map[int]bool

	nodes    nodemap.Map // Map, once it has been needed
	unmapped []func()    // what waits for Map
	snapshot sharedSnapshot
}

// New returns a Server with no groups.
func New(log hclog.Logger, store *kvs.Store, memory Memory, now func() time.Time, report func(msg.Report)) *Server {
	return &Server{log: log, memory: memory, now: now, report: report, store: store, groups: map[int]*group{}}
}

// Add prepares to serve a group.
func (s *Server) Add(launch msg.Launch) error {
	space, err := s.store.Create(launch.Space)
	if err != nil {
		return fmt.Errorf("cannot make the key-value space %s: %w", launch.Space, err)
	}
	space.Merge(launch.Preput, 0)
	g := &group{
		Launch: launch, space: space, facts: map[string]string{}, appnums: map[int]int{}, asked: map[msg.RequestID]pending{},
		barriers: map[string]*barrier{}, deadRanks: map[int]bool{},
	}
	for _, fact := range launch.Facts {
		g.facts[fact.Key] = fact.Value
	}
	for i, appnum := range spec.AppNumbers(launch.Apps, launch.Ranks) {
		g.appnums[launch.Ranks[i]] = appnum
	}
	s.groups[launch.Group] = g
	return nil
}

// Remove forgets a group, whose sessions must be closed.
func (s *Server) Remove(id int) {
	if g := s.groups[id]; g != nil {
		s.store.Destroy(g.Space)
		g.snapshot.truncate(s.memory, 0)
		delete(s.groups, id)
	}
}

// get looks a key up as a rank sees it: in its group's space, then among the server's own keys.
func (g *group) get(key []byte) (value string, found bool) {
	value, found = g.space.Get(key)
	if !found {
		value, found = g.facts[string(key)]
	}
	return value, found
}
