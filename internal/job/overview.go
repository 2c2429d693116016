package job

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/msg"
)

// An Overview is what a job's ranks are doing at one moment. mpiexec -status, pmiserv status, and the lines about a timeout
// or a stall are all made from it. Its JSON is a promise: see docs/formats.md.
type Overview struct {
	ID          uint64            `json:"-"`
	Missing     []int             `json:"-"` // ranks that something else starts, and that have not come
	Ranks       []RankOverview    `json:"ranks"`
	Barriers    []BarrierOverview `json:"barriers"`
	SilentHosts []string          `json:"silent_hosts,omitempty"` // that have not answered in time
}

// A RankOverview is part of an [Overview].
type RankOverview struct {
	Rank       int      `json:"rank"`
	Group      int      `json:"group"`
	Host       string   `json:"host"`
	PID        int      `json:"pid"`
	State      string   `json:"state"`
	Seconds    float64  `json:"state_seconds"`
	CPUSeconds float64  `json:"cpu_seconds"`
	Memory     int64    `json:"memory_bytes"`
	Status     *int     `json:"status,omitempty"`
	Stack      []string `json:"stack,omitempty"`
	NoStack    string   `json:"stack_error,omitempty"`

	// These are for a rank of package comm under -restart rank.
	Checkpoints       *int     `json:"checkpoints,omitempty"`
	CheckpointSeconds *float64 `json:"checkpoint_age_seconds,omitempty"`
	StackNote         string   `json:"stack_note,omitempty"`
}

// A BarrierOverview is part of an [Overview].
type BarrierOverview struct {
	Group   int     `json:"group"`
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	Waiting []int   `json:"waiting"`
	Awaited []int   `json:"awaited"`

	Text string `json:"text"` // all that in a line

	id    msg.BarrierID
	stood time.Duration
}

func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }

// newOverview joins the nodes' answers to what the job knows itself.
func newOverview(now time.Time, roster *roster, barriers *barriers, p *probe) Overview {
	overview := Overview{Missing: roster.absentRanks(), Ranks: []RankOverview{}, Barriers: []BarrierOverview{}}
	longestWait := map[*rank]time.Duration{}
	for _, w := range waitsIn(now, barriers, p.waits) {
		overview.Barriers = append(overview.Barriers, w.overviews()...)
		for r, waited := range w.waited {
			longestWait[r] = max(longestWait[r], waited)
		}
	}

	samples := map[msg.Proc]msg.Sample{}
	for _, sample := range p.samples {
		samples[sample.Proc] = sample
	}
	for _, g := range roster.inOrder() {
		for number := range g.ranks {
			r := &g.ranks[number]
			if r.share == nil {
				continue
			}
			sample := samples[r.proc()]
			if p.awaited[r.node()] && p.depth == msg.Stacks {
				sample.NoStack = "its host has not answered"
			}
			overview.Ranks = append(overview.Ranks, rankOverview(now, r, sample, longestWait))
		}
	}

	for _, n := range slices.SortedFunc(maps.Keys(p.awaited), func(a, b *node) int { return a.index - b.index }) {
		overview.SilentHosts = append(overview.SilentHosts, n.host)
	}
	return overview
}

func rankOverview(now time.Time, r *rank, sample msg.Sample, longestWait map[*rank]time.Duration) RankOverview {
	o := RankOverview{Rank: r.number, Group: r.group.index, Host: r.host(), PID: r.pid}
	inState := now.Sub(r.since)
	waited, isInBarrier := longestWait[r]
	switch {
	case r.ended:
		o.State, o.Status = "exited", new(r.exit.status())
		sample = msg.Sample{CPU: r.cpu, Memory: r.peakMemory}
	case isInBarrier:
		o.State, inState = "barrier", waited
	case r.state == finalized:
		o.State = "finalized"
	case r.pid == 0 || r.held:
		o.State = "starting"
	case r.group.needsEveryRank() && r.group.journal.ranks[r.number].isBehind:
		o.State = "catching-up"
	default:
		o.State = "running"
	}
	if r.group.journal != nil {
		saved := r.group.journal.ranks[r.number]
		o.Checkpoints = &saved.checkpoints
		if saved.checkpoints > 0 {
			o.CheckpointSeconds = new(seconds(now.Sub(saved.savedAt)))
		}
	}
	if !r.ended && !isInBarrier && r.state == inited {
		inState = min(inState, now.Sub(r.group.passedAt))
	}
	o.Seconds, o.CPUSeconds, o.Memory = seconds(inState), seconds(sample.CPU), sample.Memory
	o.Stack, o.NoStack, o.StackNote = sample.Stack, sample.NoStack, sample.StackNote
	return o
}

// A barrierWait is who is in one barrier, and for how long they have been.
type barrierWait struct {
	id      msg.BarrierID
	parties []party
	waited  map[*rank]time.Duration
}

// waitsIn joins what the nodes have said to the job's own rounds, which are all that is known of most of PMIx's barriers.
func waitsIn(now time.Time, barriers *barriers, answers []msg.Wait) []barrierWait {
	waits := map[msg.BarrierID]barrierWait{}
	for id, rd := range barriers.open {
		waits[id] = barrierWait{id, rd.parties, map[*rank]time.Duration{}}
		for _, a := range rd.arrivals {
			for member := range rd.membersOn(a.node) {
				waits[id].waited[member] = now.Sub(rd.began)
			}
		}
	}
	for _, answer := range answers {
		id := answer.Barrier.BarrierID
		if _, isKnown := waits[id]; !isKnown {
			waits[id] = barrierWait{id, barriers.partiesOf(answer.Barrier), map[*rank]time.Duration{}}
		}
		for number, waited := range answer.Waited {
			if r := barriers.roster.find(msg.Proc{Group: id.Group, Rank: number}); r != nil {
				waits[id].waited[r] = waited
			}
		}
	}
	return slices.SortedFunc(maps.Values(waits), func(a, b barrierWait) int {
		return cmp.Or(a.id.Group-b.id.Group, cmp.Compare(a.id.Name, b.id.Name))
	})
}

// overviews has an entry for each group in which some members wait for others.
func (w barrierWait) overviews() (overviews []BarrierOverview) {
	for _, p := range w.parties {
		b := BarrierOverview{Group: p.group.index, Name: w.id.Name, id: w.id}
		for number := range p.Each(len(p.group.ranks)) {
			member := &p.group.ranks[number]
			waited, isIn := w.waited[member]
			if isIn && !member.ended {
				b.Waiting = append(b.Waiting, number)
				b.stood = max(b.stood, waited)
			} else if !isIn && !member.dropped {
				b.Awaited = append(b.Awaited, number)
			}
		}
		if len(b.Waiting) > 0 && len(b.Awaited) > 0 {
			b.Seconds, b.Text = seconds(b.stood), describeWait(p.group, b)
			overviews = append(overviews, b)
		}
	}
	return overviews
}
