package place

import (
	"slices"

	"github.com/muster/muster/internal/spec"
)

// LeaveOut moves the first group's ranks off the lost nodes, to unused slots of their own host lists in order. All other
// ranks stay where they are. It returns how many found no slot, and then the plan is of no more use.
func (p *Plan) LeaveOut(lost map[int]bool, apps []spec.App) (unplaced int) {
	nodes, used := slices.Clone(p.Deal(0, apps)), map[int]int{}
	for _, node := range nodes {
		used[node]++
	}
	rest, shared := nodes, p.walk.merged()
	for _, app := range apps {
		spares := shared
		if len(app.Hosts) > 0 {
			spares = p.add(app.Hosts).merged()
		}
		for i, node := range rest[:app.Ranks] {
			if !lost[node] {
				continue
			}
			for len(spares) > 0 && (lost[spares[0].node] || used[spares[0].node] >= max(spares[0].slots, p.Hosts[spares[0].node].Slots)) {
				spares = spares[1:]
			}
			if len(spares) == 0 {
				unplaced++
				continue
			}
			rest[i] = spares[0].node
			used[rest[i]]++
		}
		rest = rest[app.Ranks:]
	}
	if kept := slices.DeleteFunc(slices.Clone(p.walk), func(s stop) bool { return lost[s.node] }); len(kept) > 0 {
		p.walk = kept
	}
	p.firstNodes = nodes
	return unplaced
}

// AddNodeLike adds a second node on the host of another, and returns it. It has no slots, and no rank is ever dealt to it.
func (p *Plan) AddNodeLike(node int) int {
	host := p.Hosts[node]
	host.Slots = 0
	p.Hosts = append(slices.Clip(p.Hosts), host)
	return len(p.Hosts) - 1
}
