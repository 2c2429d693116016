package job

import (
	"slices"

	"github.com/muster/muster/internal/msg"
)

// probes asks the nodes what their ranks are doing. A node says nothing of a barrier that is only part full, and nothing is
// recorded ahead of need, so -status, timeouts and stalls all begin with a probe.
//
// Invariant: each probe ends once, within the patience of its depth.
type probes struct {
	step     *step
	alarms   *alarms
	nodes    *nodeTable
	roster   *roster
	barriers *barriers

	open   []*probe
	lastID uint64
}

// A probe is one question to all nodes, and their answers so far.
type probe struct {
	id      uint64
	depth   msg.Depth
	awaited map[*node]bool
	waits   []msg.Wait
	samples []msg.Sample
	end     alarm
}

// ask calls then when all nodes have answered or have had their time, and never before it has returned.
func (ps *probes) ask(depth msg.Depth, then func(Overview)) {
	ps.lastID++
	p := &probe{id: ps.lastID, depth: depth, awaited: map[*node]bool{}}
	for _, n := range ps.nodes.all {
		if n.stage == active {
			p.awaited[n] = true
			ps.nodes.order(n, msg.Probe{ID: p.id, Depth: depth})
		}
	}
	ps.open = append(ps.open, p)
	ps.alarms.setAfter(&p.end, depth.Patience(), func() {
		ps.open = slices.DeleteFunc(ps.open, func(other *probe) bool { return other == p })
		then(newOverview(ps.step.now, ps.roster, ps.barriers, p))
	})
}

func (ps *probes) answered(n *node, report msg.Probed) {
	for _, p := range ps.open {
		if p.id == report.ID && p.awaited[n] {
			delete(p.awaited, n)
			p.waits = append(p.waits, report.Waits...)
			p.samples = append(p.samples, report.Samples...)
		}
	}
}

// settle ends the probes that no more answers can come for.
func (ps *probes) settle() {
	for _, p := range slices.Clone(ps.open) {
		if len(p.awaited) == 0 || ps.nodes.inUse == 0 {
			ps.alarms.ringNow(&p.end)
		}
	}
}
