package job

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/msg"
)

func TestEachProbeEndsOnceWhenAllHaveAnsweredOrItsPatienceIsOver(t *testing.T) {
	type question struct {
		deadline time.Time
		answered map[int]bool // by node
		ends     int
	}
	rapid.Check(t, func(t *rapid.T) {
		s := &step{now: time.Unix(1, 0)}
		nodes, ro, as := threeNodes(s), newRoster(s), &alarms{step: s}
		ps := &probes{step: s, alarms: as, nodes: nodes, roster: ro, barriers: newBarriers(s, nodes, ro, new(verdict), nil)}
		for _, n := range nodes.all[:2] { // The third is unused, so it must not be waited for.
			nodes.setStage(n, active)
		}
		var questions []*question
		t.Repeat(map[string]func(*rapid.T){
			"ask": func(t *rapid.T) {
				depth := rapid.SampledFrom([]msg.Depth{msg.Waits, msg.Usage, msg.Stacks}).Draw(t, "depth")
				q := &question{deadline: s.now.Add(depth.Patience()), answered: map[int]bool{}}
				questions = append(questions, q)
				ps.ask(depth, func(Overview) { q.ends++ })
			},
			"answer": func(t *rapid.T) { // The answer may be late, or a second one.
				if len(questions) == 0 {
					t.Skip("nothing has been asked")
				}
				id, index := rapid.IntRange(1, len(questions)).Draw(t, "probe"), rapid.IntRange(0, 1).Draw(t, "node")
				ps.answered(nodes.all[index], msg.Probed{ID: uint64(id)})
				questions[id-1].answered[index] = true
			},
			"let a second pass": func(*rapid.T) { s.now = s.now.Add(time.Second) },
			"": func(t *rapid.T) {
				ps.settle()
				for as.ringNextDue() {
					ps.settle()
				}
				open := 0
				for i, q := range questions {
					want := 1
					if len(q.answered) < 2 && s.now.Before(q.deadline) {
						want = 0
						open++
					}
					if q.ends != want {
						t.Fatalf("probe %d has ended %d times, want %d", i+1, q.ends, want)
					}
				}
				if len(ps.open) != open {
					t.Fatalf("%d probes are kept, but %d are open", len(ps.open), open)
				}
			},
		})
	})
}
