package job

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// threeNodes returns two nodes on the job's own machine, and one on another.
func threeNodes(s *step) *nodeTable {
	return newNodeTable(s, []spec.Host{{Name: "here", Local: true}, {Name: "here", Local: true}, {Name: "there"}})
}

// drawWhere draws one of the values that match. It skips the action if none does.
func drawWhere[T any](t *rapid.T, values []T, matches func(T) bool) T {
	var places []int
	for place, value := range values {
		if matches(value) {
			places = append(places, place)
		}
	}
	if len(places) == 0 {
		t.Skip("there is nothing to draw")
	}
	return values[rapid.SampledFrom(places).Draw(t, "index")]
}

func countWhere(ranks []*rank, matches func(*rank) bool) (count int) {
	for _, r := range ranks {
		if matches(r) {
			count++
		}
	}
	return count
}

func TestTheRostersCountsAgreeWithARecount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ro := newRoster(new(step))
		nodes := threeNodes(ro.step)
		var groups []*group
		var ranks []*rank
		enrol := func(t *rapid.T, absent bool) {
			g := ro.enrol(len(groups), rapid.IntRange(1, 4).Draw(t, "size"), absent)
			groups = append(groups, g)
			for number := range g.ranks {
				ranks = append(ranks, &g.ranks[number])
			}
		}
		drawRank := func(t *rapid.T, matches func(*rank) bool) *rank {
			return drawWhere(t, ranks, func(r *rank) bool { return !r.group.isRetired && matches(r) })
		}
		anyRank := func(*rank) bool { return true }

		enrol(t, rapid.Bool().Draw(t, "absent"))
		t.Repeat(map[string]func(*rapid.T){
			"enrol": func(t *rapid.T) { enrol(t, false) },
			"place": func(t *rapid.T) {
				ro.place(drawRank(t, func(r *rank) bool { return r.share == nil }), nodes.all[rapid.IntRange(0, 2).Draw(t, "node")], 0)
			},
			"put in a domain": func(t *rapid.T) {
				ro.putInDomain(drawRank(t, anyRank), rapid.SampledFrom([]string{"a", "b"}).Draw(t, "domain"))
			},
			"arrive":  func(t *rapid.T) { ro.arrive(drawRank(t, anyRank)) },
			"end":     func(t *rapid.T) { ro.end(drawRank(t, anyRank)) },
			"drop":    func(t *rapid.T) { ro.drop(drawRank(t, func(r *rank) bool { return r.ended && r.share != nil })) },
			"restart": func(t *rapid.T) { ro.restart(drawRank(t, func(r *rank) bool { return r.ended })) },
			"retire":  func(t *rapid.T) { ro.retire(drawRank(t, anyRank).group) },
			"":        func(t *rapid.T) { recount(t, ro, groups, ranks) },
		})
	})
}

// recount compares each count with the ranks, those of retired groups included.
func recount(t *rapid.T, ro *roster, groups []*group, ranks []*rank) {
	checkLive := func(what string, count int, belongs func(*rank) bool) {
		if want := countWhere(ranks, func(r *rank) bool { return !r.ended && belongs(r) }); count != want {
			t.Fatalf("%s: the count is %d, but the recount is %d", what, count, want)
		}
	}
	checkLive("live ranks", ro.live, func(*rank) bool { return true })
	checkLive("absent ranks", ro.absent, func(r *rank) bool { return r.absent })
	checkLive("present ranks", ro.present(), func(r *rank) bool { return !r.absent })
	for _, g := range groups {
		name := fmt.Sprint("group ", g.index)
		if isListed := slices.Contains(ro.inOrder(), g); isListed == g.isRetired || (g.isRetired && g.live > 0) {
			t.Fatalf("%s: listed %v, retired %v, with %d live ranks", name, isListed, g.isRetired, g.live)
		}
		checkLive(name, g.live, func(r *rank) bool { return r.group == g })
		for _, d := range g.domains {
			checkLive("a domain of "+name, d.live, func(r *rank) bool { return r.domain == d })
		}
		for _, s := range g.shares {
			m := s.node.machine
			checkLive("a share of "+name, s.live, func(r *rank) bool { return r.share == s })
			checkLive("machine "+s.node.host, m.live, func(r *rank) bool { return r.share != nil && r.node().host == s.node.host })
			if want := countWhere(ranks, func(r *rank) bool { return r.dropped && r.share == s }); s.dropped != want {
				t.Fatalf("a share of %s counts %d dropped ranks, but has %d", name, s.dropped, want)
			}
		}
	}
}

func TestTheRosterFindsOnlyRanksThatHaveANode(t *testing.T) {
	ro := newRoster(new(step))
	g := ro.enrol(0, 2, true)
	ro.place(&g.ranks[0], threeNodes(ro.step).all[0], 0)
	if ro.find(msg.Proc{}) != &g.ranks[0] {
		t.Error("the rank that has a node was not found")
	}
	for _, proc := range []msg.Proc{{Rank: 1}, {Rank: 2}, {Rank: -1}, {Group: 1}} {
		if ro.find(proc) != nil {
			t.Errorf("%v was found", proc)
		}
	}
}
