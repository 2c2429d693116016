package job

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func queueOf(s *suspects) (failures []failure) {
	for e := s.queue.Front(); e != nil; e = e.Next() {
		failures = append(failures, *e.Value.(*failure))
	}
	return failures
}

func TestSuspectsKeepTheOrderOfTheirFirstSigns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ro := newRoster(new(step))
		nodes := threeNodes(ro.step)
		groups := []*group{ro.enrol(0, 3, false), ro.enrol(1, 2, false)}
		culprits := []*rank{nil}
		for _, g := range groups {
			for number := range g.ranks {
				ro.place(&g.ranks[number], nodes.all[number], 0)
				culprits = append(culprits, &g.ranks[number])
			}
		}
		drawRank := func(t *rapid.T) *rank { return culprits[rapid.IntRange(0, len(culprits)-1).Draw(t, "rank")] }
		doubts := rapid.SampledFrom([]doubt{certain, awaitingExit, awaitingSignal, awaitingGroup})
		kinds := rapid.SampledFrom([]failureKind{badStatus, death, misconduct, fault})

		var s suspects
		var want []failure
		signs := 0 // Each sign has its number for a status, which tells it from the others.
		expectRemoval := func(d doubt, matches func(*rank) bool) {
			want = slices.DeleteFunc(want, func(f failure) bool { return f.doubt == d && matches(f.rank) })
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				signs++
				f := failure{rank: drawRank(t), kind: kinds.Draw(t, "kind"), doubt: doubts.Draw(t, "doubt"), status: signs}
				s.add(f)
				place := slices.IndexFunc(want, func(earlier failure) bool { return earlier.rank == f.rank })
				if place < 0 {
					want = append(want, f)
				} else if !want[place].isGrave() {
					want[place] = f
				}
			},
			"remove": func(t *rapid.T) {
				r, d := drawRank(t), doubts.Draw(t, "doubt")
				s.remove(r, d)
				expectRemoval(d, func(other *rank) bool { return other == r })
			},
			"remove a group": func(t *rapid.T) {
				g, d := groups[rapid.IntRange(0, 1).Draw(t, "group")], doubts.Draw(t, "doubt")
				s.removeGroup(g, d)
				expectRemoval(d, func(r *rank) bool { return r != nil && r.group == g })
			},
			"remove a node": func(t *rapid.T) {
				n, d := nodes.all[rapid.IntRange(0, 2).Draw(t, "node")], doubts.Draw(t, "doubt")
				s.removeNode(n, d)
				expectRemoval(d, func(r *rank) bool { return r != nil && r.node() == n })
			},
			"": func(t *rapid.T) {
				if got := queueOf(&s); !slices.Equal(got, want) {
					t.Fatalf("the queue has signs %v, want %v", statusesOf(got), statusesOf(want))
				}
				if first := s.first(); (first == nil) != (len(want) == 0) || (first != nil && *first != want[0]) {
					t.Fatalf("first does not return the head of %v", statusesOf(want))
				}
				grave := slices.DeleteFunc(slices.Clone(want), func(f failure) bool { return !f.isGrave() })
				if s.grave != len(grave) {
					t.Fatalf("the count is %d, but signs %v are grave", s.grave, statusesOf(grave))
				}
			},
		})
	})
}

func statusesOf(failures []failure) (statuses []int) {
	for _, f := range failures {
		statuses = append(statuses, f.status)
	}
	return statuses
}

func TestOnlyAMissingFinalizeStaysTheCauseOfALaterSign(t *testing.T) {
	for d, want := range map[doubt]string{awaitingGroup: "earlier", awaitingExit: "later", awaitingSignal: "later"} {
		var s suspects
		r := new(rank)
		s.add(failure{kind: death, rank: r, cause: "earlier", doubt: d})
		s.add(failure{kind: death, rank: r, cause: "later"})
		if got := s.first(); got.cause != want || got.doubt != certain {
			t.Errorf("after doubt %d: cause %q with doubt %d, want %q with none", d, got.cause, got.doubt, want)
		}
	}
}
