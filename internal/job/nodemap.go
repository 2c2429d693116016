package job

import (
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/kvs"
	"github.com/muster/muster/pmi/nodemap"
)

const (
	// maxStockMapping is the longest value that MPICH 4 takes from a server without crashing.
	maxStockMapping = 673
	maxOwnMapping   = 64 << 10
)

// mapGroup says which ranks share memory. It is for when every rank has its domain.
func mapGroup(g *group, plan *place.Plan) msg.Mapped {
	g.isMapped = true
	domains := make([]int, len(g.ranks))
	for number := range g.ranks {
		domains[number] = g.ranks[number].domain.number
	}
	nodes := nodemap.New(domains)
	mapped := msg.Mapped{Group: g.index, Map: nodes.Compact(), HostNames: hostNames(g, nodes, plan)}
	// Stock clients get the map written out, since Intel MPI does not repeat one that ends early.
	if full := nodes.String(); len(full) <= maxStockMapping {
		mapped.Facts = append(mapped.Facts, kvs.Pair{Key: "PMI_process_mapping", Value: full})
	}
	if len(mapped.Map) <= maxOwnMapping {
		mapped.Facts = append(mapped.Facts, kvs.Pair{Key: "PMI_muster_mapping", Value: mapped.Map})
	}
	return mapped
}

// hostNames returns [msg.Launch.HostNames].
func hostNames(g *group, nodes nodemap.Map, plan *place.Plan) string {
	hosts := make([]string, nodes.Nodes())
	for number := range g.ranks {
		r, mapNode := &g.ranks[number], nodes.Node(number)
		if hosts[mapNode] != "" {
			continue
		}
		host := r.host()
		if index := r.node().index; index < len(plan.Hosts) && plan.Hosts[index].Server != "" {
			host = plan.Hosts[index].Address // without the server's port
		}
		hosts[mapNode] = strings.ReplaceAll(host, ",", "-") // A join may call its host anything.
	}
	return strings.Join(hosts, ",")
}
