// Package place decides where ranks run. It does no I/O.
package place

// A Plan is the nodes of a job, and how ranks are dealt over them.
type Plan struct {
	// Hosts has the machine of each node. Nodes that only pose as hosts share a name.
	Hosts []string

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

// Cliques returns the plan for one machine that poses as count nodes.
func Cliques(host string, count int) Plan {
	hosts := make([]string, count)
	for i := range hosts {
		hosts[i] = host
	}
	return Plan{Hosts: hosts}
}

// Deal returns the node of each of count ranks that follow the dealt ones.
func (p Plan) Deal(dealt, count int) []int {
	nodes := make([]int, count)
	for rank := range nodes {
		nodes[rank] = (dealt + rank) % len(p.Hosts)
	}
	return nodes
}
