package job

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/msg"
)

// stallTime is how long a barrier stands before the user is told of it.
const stallTime = time.Minute

// probes are the questions to the nodes that are open. The zero value is none.
type probes struct {
	open      []*probe
	lastID    uint64
	nextStall time.Time // when a barrier can next have stood for stallTime
}

type probe struct {
	id      uint64
	depth   msg.Depth
	until   time.Time
	awaited map[int]bool // by node
	waits   []msg.Wait
	samples []msg.Sample
	then    func(Finding)
}

// probe asks every node what its ranks do. Then follows when all have answered or have had their time.
func (j *Job) probe(depth msg.Depth, then func(Finding)) {
	j.probes.lastID++
	p := &probe{id: j.probes.lastID, depth: depth, until: j.now.Add(depth.Patience()), awaited: map[int]bool{}, then: then}
	for node := range j.nodes {
		if j.nodes[node].stage == active {
			p.awaited[node] = true
			j.order(node, msg.Probe{Job: j.id, ID: p.id, Depth: depth})
		}
	}
	j.probes.open = append(j.probes.open, p)
}

func (j *Job) probed(node int, report msg.Probed) {
	for _, p := range j.probes.open {
		if p.id == report.ID && p.awaited[node] {
			delete(p.awaited, node)
			p.waits, p.samples = append(p.waits, report.Waits...), append(p.samples, report.Samples...)
		}
	}
}

func (j *Job) mindProbes() {
	j.probes.open = slices.DeleteFunc(j.probes.open, func(p *probe) bool {
		isOver := len(p.awaited) == 0 || j.nodesInUse == 0 || j.isPast(p.until)
		if isOver {
			p.then(j.finding(p))
		}
		return isOver
	})
}

// mindStalls looks only when a barrier can have come of age, so that barriers themselves cost nothing more.
func (j *Job) mindStalls() {
	if !j.spec.Watch.Stalls || j.phase != running {
		return
	}
	isFirst := j.probes.nextStall.IsZero()
	if !isFirst && !j.isPast(j.probes.nextStall) {
		return
	}
	if j.probes.nextStall = j.now.Add(stallTime); !isFirst {
		j.probe(msg.Waits, j.tellOfStalls)
		j.mindProbes()
	}
	j.isPast(j.probes.nextStall)
}

func (j *Job) tellOfStalls(finding Finding) {
	for _, b := range finding.Barriers {
		g := j.groups[b.Group]
		if due := j.now.Add(stallTime - b.stood); due.After(j.now) {
			j.probes.nextStall = slices.MinFunc([]time.Time{due, j.probes.nextStall}, time.Time.Compare)
		} else if !g.stalled[b.Name] && j.phase == running {
			g.stalled[b.Name] = true
			j.notify(b.Text)
		}
	}
}
