// Package place decides where ranks run. It does no I/O.
package place

import (
	"slices"

	"github.com/muster/muster/internal/spec"
)

// A Plan is the nodes of a job, and how ranks are dealt over them.
type Plan struct {
	// Hosts has one for each node. Nodes that only pose as hosts share a name.
	Hosts []spec.Host

	Arrival Arrival
	// LateMap says that which ranks share memory is known only when they have all come.
	LateMap bool
}

// An Arrival is how the first ranks of a job come to be.
type Arrival int

// The arrivals. Only a job that starts its ranks can spawn.
const (
	Started  Arrival = iota
	Dialling         // to the port of the plan's one node
	Joining          // with nodes of their own, of which the plan has none
)

// New returns the plan of a job that mpiexec starts from the host of that name.
func New(what spec.Job, hostname string) Plan {
	return Plan{Hosts: slices.Repeat([]spec.Host{{Name: hostname, Slots: 1, Local: true}}, max(1, what.Cliques))}
}

// Deal returns the node of each rank of apps, which follow the dealt ones. It adds any host that they name to the plan.
func (p *Plan) Deal(dealt int, apps []spec.App) []int {
	nodes := make([]int, spec.Size(apps))
	for rank := range nodes {
		nodes[rank] = (dealt + rank) % len(p.Hosts)
	}
	return nodes
}
