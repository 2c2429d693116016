package job

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/msg"
)

// barriersOfFourRanks returns the barriers of a group whose ranks have no nodes yet.
func barriersOfFourRanks() (*barriers, []*rank) {
	s := new(step)
	ro := newRoster(s)
	g := ro.enrol(0, 4, false)
	return newBarriers(s, threeNodes(s), ro, new(verdict), nil), []*rank{&g.ranks[0], &g.ranks[1], &g.ranks[2], &g.ranks[3]}
}

// pmixBarrier needs no key-value space. With no members it is of the whole group.
func pmixBarrier(name string, members ...int) msg.Barrier {
	return msg.Barrier{BarrierID: msg.BarrierID{Service: msg.PMIx, Name: name}, Members: members}
}

func TestAnOpenRoundWaitsForSomeoneAndItsDeadMembersAreReported(t *testing.T) {
	kinds := []msg.Barrier{pmixBarrier("all"), pmixBarrier("low", 0, 1), pmixBarrier("high", 1, 2, 3)}
	rapid.Check(t, func(t *rapid.T) {
		b, ranks := barriersOfFourRanks()
		// arrived has the nodes that have reported a barrier, and have not been answered.
		arrived := map[msg.BarrierID]map[*node]bool{}
		for _, barrier := range kinds {
			arrived[barrier.BarrierID] = map[*node]bool{}
		}
		drawReport := func(t *rapid.T) (*node, msg.Barrier) {
			barrier := rapid.SampledFrom(kinds).Draw(t, "barrier")
			member := drawWhere(t, ranks, func(r *rank) bool {
				return r.share != nil && barrier.Home().Has(r.number) && !arrived[barrier.BarrierID][r.node()]
			})
			return member.node(), barrier
		}
		isDead := func(r *rank) bool { return r.ended && !r.dropped }
		joins := 0

		t.Repeat(map[string]func(*rapid.T){
			"join": func(t *rapid.T) { // A join brings all the ranks of a new node at once.
				if joins == len(ranks) {
					t.Skip("all have joined")
				}
				n := b.nodes.add("joined", true)
				for range rapid.IntRange(1, len(ranks)-joins).Draw(t, "ranks") {
					b.roster.place(ranks[joins], n, 0)
					b.rankPlaced(ranks[joins])
					joins++
				}
			},
			"wait": func(t *rapid.T) { b.waiting(drawReport(t)) },
			"fence": func(t *rapid.T) {
				n, barrier := drawReport(t)
				arrived[barrier.BarrierID][n] = true
				b.fence(n, msg.Fence{Barrier: barrier})
			},
			"exit": func(t *rapid.T) {
				r := drawWhere(t, ranks, func(r *rank) bool { return r.share != nil && !r.ended })
				if countWhere(ranks, func(r *rank) bool { return !r.ended }) == 1 {
					t.Skip("the group would be retired")
				}
				b.roster.end(r)
				b.rankEnded(r)
			},
			"drop": func(t *rapid.T) { b.dropRank(drawWhere(t, ranks, isDead)) },
			"restart": func(t *rapid.T) {
				r := drawWhere(t, ranks, isDead)
				b.reopenFor(r)
				b.verdict.suspects.remove(r, certain)
				b.roster.restart(r)
			},
			"let nothing happen": func(*rapid.T) {},
			"": func(t *rapid.T) {
				for _, order := range b.step.effects.Orders {
					switch o := order.Order.(type) {
					case msg.FenceDone:
						delete(arrived[o.Barrier], b.nodes.all[order.Node])
					case msg.Reopen:
						delete(arrived[o.Barrier], b.nodes.all[order.Node])
					}
				}
				b.step.begin(b.step.now)
				for _, barrier := range kinds {
					checkRound(t, b, barrier, ranks, arrived[barrier.BarrierID])
				}
			},
		})
	})
}

func checkRound(t *rapid.T, b *barriers, barrier msg.Barrier, ranks []*rank, arrived map[*node]bool) {
	if b.open[barrier.BarrierID] == nil {
		if len(arrived) > 0 {
			t.Fatalf("barrier %s is closed, but %d nodes have had no answer", barrier.Name, len(arrived))
		}
		return
	}
	isAwaited := func(r *rank) bool { return barrier.Home().Has(r.number) && !r.dropped && !arrived[r.node()] }
	if countWhere(ranks, isAwaited) == 0 {
		t.Fatalf("barrier %s is open, but waits for nobody", barrier.Name)
	}
	for _, r := range ranks {
		if isAwaited(r) && r.ended && b.verdict.suspects.byRank[r] == nil {
			t.Fatalf("barrier %s waits in vain for rank %d, which has not been reported", barrier.Name, r.number)
		}
	}
}

func TestALateReportOfWaitingOpensNoRoundForMembersThatAreAllDropped(t *testing.T) {
	b, ranks := barriersOfFourRanks()
	n := b.nodes.all[0]
	for _, r := range ranks {
		b.roster.place(r, n, 0)
	}
	for _, r := range ranks[:2] {
		b.roster.end(r)
		b.dropRank(r)
	}
	b.waiting(n, pmixBarrier("low", 0, 1))
	if len(b.open) > 0 || b.passed > 0 {
		t.Errorf("%d rounds are open and %d have passed, want none", len(b.open), b.passed)
	}
}
