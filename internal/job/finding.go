package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/msg"
)

// A Finding is what a job's ranks are doing. Its JSON is a promise: see docs/formats.md.
type Finding struct {
	ID          uint64           `json:"-"`
	Ranks       []RankFinding    `json:"ranks"`
	Barriers    []BarrierFinding `json:"barriers"`
	SilentHosts []string         `json:"silent_hosts,omitempty"` // that have not answered in time
}

// A RankFinding is part of a [Finding].
type RankFinding struct {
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
}

// A BarrierFinding is part of a [Finding].
type BarrierFinding struct {
	Group   int     `json:"group"`
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	Waiting []int   `json:"waiting"`
	Awaited []int   `json:"awaited"`

	Text string `json:"text"` // all that in a line

	stood time.Duration
}

func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }

func (j *Job) finding(p *probe) Finding {
	finding := Finding{Ranks: []RankFinding{}, Barriers: []BarrierFinding{}}
	samples, waits := map[msg.Proc]msg.Sample{}, map[int][]msg.Wait{}
	for _, sample := range p.samples {
		samples[sample.Proc] = sample
	}
	for _, wait := range p.waits {
		waits[wait.Index] = append(waits[wait.Index], wait)
	}
	for _, index := range slices.Sorted(maps.Keys(j.groups)) {
		g := j.groups[index]
		barriers, waited := j.barriersOf(g, waits[index])
		finding.Barriers = append(finding.Barriers, barriers...)
		for number := range g.ranks {
			if r := &g.ranks[number]; r.node != nowhere {
				sample := samples[msg.Proc{Group: g.Group, Rank: number, Start: r.start}]
				if p.awaited[r.node] && p.depth == msg.Stacks && !r.ended {
					sample.NoStack = "its host has not answered"
				}
				finding.Ranks = append(finding.Ranks, j.rankFinding(g, number, sample, waited))
			}
		}
	}
	for _, node := range slices.Sorted(maps.Keys(p.awaited)) {
		finding.SilentHosts = append(finding.SilentHosts, j.nodes[node].host)
	}
	return finding
}

func (j *Job) rankFinding(g *group, number int, sample msg.Sample, waited map[int]time.Duration) RankFinding {
	r := &g.ranks[number]
	inState, waits := waited[number]
	found := RankFinding{Rank: number, Group: g.Index, Host: j.hostOf(g, number), PID: r.pid, State: r.describe(waits)}
	switch {
	case r.ended:
		inState, found.Status = j.now.Sub(r.since), new(r.exit.status())
		sample = msg.Sample{CPU: r.cpu, Memory: r.peakMemory}
	case !waits && r.state == inited:
		inState = min(j.now.Sub(r.since), j.now.Sub(g.passed))
	case !waits:
		inState = j.now.Sub(r.since)
	}
	found.Seconds, found.CPUSeconds, found.Memory = seconds(inState), seconds(sample.CPU), sample.Memory
	found.Stack, found.NoStack = sample.Stack, sample.NoStack
	return found
}

// notePassed does not go through the ranks for the usual barrier.
func (g *group) notePassed(f *fence, now time.Time) {
	if f.Members == nil {
		g.passed = now
	}
	for _, number := range f.Members {
		g.ranks[number].since = now
	}
}

// barriersOf joins what the nodes have said to the job's own fences, which are all that is known of PMIx's.
func (j *Job) barriersOf(g *group, waits []msg.Wait) (barriers []BarrierFinding, waited map[int]time.Duration) {
	open := map[string]msg.Wait{}
	waitIn := func(barrier msg.Barrier) map[int]time.Duration {
		if _, known := open[barrier.Name]; !known {
			open[barrier.Name] = msg.Wait{Barrier: barrier, Waited: map[int]time.Duration{}}
		}
		return open[barrier.Name].Waited
	}
	for _, f := range g.fences {
		for _, s := range f.arrived {
			for _, number := range s.ranks {
				waitIn(f.Barrier)[number] = j.now.Sub(f.began)
			}
		}
	}
	for _, wait := range waits {
		maps.Copy(waitIn(wait.Barrier), wait.Waited)
	}
	waited = map[int]time.Duration{}
	for _, name := range slices.Sorted(maps.Keys(open)) {
		wait, b := open[name], BarrierFinding{Group: g.Index, Name: name}
		for number := range wait.Barrier.Each(len(g.ranks)) {
			if d, isIn := wait.Waited[number]; isIn && !g.ranks[number].ended {
				b.Waiting, b.stood, waited[number] = append(b.Waiting, number), max(b.stood, d), max(waited[number], d)
			} else if !isIn && !g.ranks[number].mourned {
				b.Awaited = append(b.Awaited, number)
			}
		}
		if len(b.Waiting) > 0 && len(b.Awaited) > 0 { // or else it has just ended
			b.Seconds, b.Text = seconds(b.stood), j.waitLine(g, b)
			barriers = append(barriers, b)
		}
	}
	return barriers, waited
}

func (j *Job) waitLine(g *group, b BarrierFinding) string {
	verb := " wait"
	if len(b.Waiting) == 1 {
		verb = " waits"
	}
	first := b.Awaited[0]
	awaited := ranksNamed(b.Awaited)
	if g.ranks[first].node != nowhere && len(b.Awaited) == 1 {
		awaited += " (" + j.placeOf(g, first) + ")"
	} else if g.ranks[first].node != nowhere {
		awaited += fmt.Sprintf(" (rank %d: %s)", first, j.placeOf(g, first))
	}
	return NameRanks(g.Index, b.Waiting) + verb + " in a barrier for " + awaited
}

// NameRanks names ascending ranks of one group for a user.
func NameRanks(group int, numbers []int) string {
	if group == 0 {
		return ranksNamed(numbers)
	}
	return fmt.Sprintf("%s of spawned group %d", ranksNamed(numbers), group)
}

// WaitLines says who waits for whom.
func (f Finding) WaitLines() (lines []string) {
	const most = 8 // a group barrier may be open for every pair of ranks
	for _, b := range f.Barriers[:min(most, len(f.Barriers))] {
		lines = append(lines, b.Text)
	}
	if len(f.Barriers) > most {
		lines = append(lines, "ranks wait in "+count(len(f.Barriers)-most, "more barrier", "more barriers"))
	}
	if len(f.SilentHosts) > 0 {
		lines = append(lines, fmt.Sprintf("no answer from %.300s", strings.Join(f.SilentHosts, ", ")))
	}
	return lines
}

// StackLines has a line for each stack, with the ranks that are in it. The commonest comes first.
func (f Finding) StackLines() (lines []string) {
	type kind struct {
		group int
		text  string
	}
	var kinds []kind
	ranks := map[kind][]int{}
	for _, r := range f.Ranks {
		k := kind{r.Group, strings.Join(r.Stack, " > ")}
		if r.NoStack != "" {
			k.text = "no stack: " + r.NoStack
		} else if k.text == "" {
			continue
		}
		if ranks[k] = append(ranks[k], r.Rank); len(ranks[k]) == 1 {
			kinds = append(kinds, k)
		}
	}
	slices.SortStableFunc(kinds, func(a, b kind) int { return cmp.Or(a.group-b.group, len(ranks[b])-len(ranks[a])) })
	for _, k := range kinds {
		lines = append(lines, NameRanks(k.group, ranks[k])+": "+k.text)
	}
	return lines
}
