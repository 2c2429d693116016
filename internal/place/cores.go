package place

import (
	"slices"

	"github.com/muster/muster/internal/spec"
)

// cores has, for each resident server's node, the cores that one host list gives it. The next to be used is first.
type cores map[int][][]int

func (p *Plan) coresIn(list []spec.Host) cores {
	c := cores{}
	for _, entry := range list {
		if entry.Server != "" {
			_, key := p.identify(entry)
			c[p.nodes[key]] = append(c[p.nodes[key]], entry.Placement.CPULists...)
		}
	}
	return c
}

// take returns a node's next core, and moves it to the end of the line.
func (c cores) take(node int) []int {
	c[node] = append(c[node][1:], c[node][0])
	return c[node][len(c[node])-1]
}

// pinPrograms is for programs that name cores of their own on resident servers. A node has one list of cores for all
// its ranks in turn, so this writes it out rank by rank. The job's slots follow, for spawns.
func (p *Plan) pinPrograms(what spec.Job) {
	namesServer := func(app spec.App) bool {
		return slices.ContainsFunc(app.Hosts, func(host spec.Host) bool { return host.Server != "" })
	}
	if !slices.ContainsFunc(what.Apps, namesServer) || spec.Size(what.Apps) > spec.MaxRanks { // A larger job is about to be refused.
		return
	}
	nodes, shared, pinned := p.Deal(0, what.Apps), p.coresIn(what.Hosts), cores{}
	for _, app := range what.Apps {
		own := p.coresIn(app.Hosts)
		for _, node := range nodes[:app.Ranks] {
			switch placement := p.Hosts[node].Placement; {
			case own[node] != nil:
				pinned[node] = append(pinned[node], own.take(node))
			case shared[node] != nil:
				pinned[node] = append(pinned[node], shared.take(node))
			case p.Hosts[node].Server != "": // The list named the server without its port.
				pinned[node] = append(pinned[node], placement.CPULists[len(pinned[node])%len(placement.CPULists)])
			}
		}
		nodes = nodes[app.Ranks:]
	}
	for node, lists := range pinned {
		p.Hosts[node].Placement.CPULists = slices.Concat(lists, shared[node])
	}
}
