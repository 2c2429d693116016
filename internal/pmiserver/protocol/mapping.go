package protocol

import (
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
	"github.com/muster/muster/pmi/nodemap"
)

// Mapped carries out the order of that name.
func (s *Server) Mapped(order msg.Mapped) {
	g := s.groups[order.Group]
	if g == nil {
		return
	}
	g.Map = order.Map
	for _, fact := range order.Facts {
		g.facts[fact.Key] = fact.Value
	}
	for _, resume := range g.unmapped {
		resume()
	}
	g.unmapped = nil
}

// topologyKey names a file with hwloc's description of the host.
const topologyKey = "PMI_hwloc_xmlfile"

// comesLater reports whether key is one that the server provides, but does not know yet.
func (g *group) comesLater(key []byte) bool {
	return string(key) == topologyKey || (g.Map == "" && strings.HasPrefix(string(key), "PMI_") && strings.HasSuffix(string(key), "_mapping"))
}

// getLater answers a get of such a key.
func (s *Session) getLater(key string, reply reply) {
	if value, found := s.group.space.Get([]byte(key)); found {
		reply(msg.Answer{Pair: kvs.Pair{Value: value}})
		return
	} else if key == topologyKey {
		s.ask(msg.Request{Op: msg.OpGetTopology}, reply)
		return
	}
	p, ok := s.postpone(reply)
	if !ok {
		return
	}
	s.group.unmapped = append(s.group.unmapped, func() {
		if value, found := s.group.facts[key]; found {
			p.finish(msg.Answer{Pair: kvs.Pair{Value: value}})
		} else {
			p.finish(msg.Answer{Failure: msg.NoKey})
		}
	})
}

// nodeMap is for when the group has its Map. The ranks that it puts on one node need not have one server.
func (g *group) nodeMap() (m nodemap.Map, err error) {
	if g.nodes.Size() == 0 {
		g.nodes, err = nodemap.Parse(g.Map, g.Size)
	}
	return g.nodes, err
}
