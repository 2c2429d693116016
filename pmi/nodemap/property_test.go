package nodemap_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/pmi/nodemap"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

// drawLabels repeats a round, because lists that are wholly random are seldom periodic.
func drawLabels(t *rapid.T) []int {
	round := rapid.SliceOfN(rapid.IntRange(-2, 3), 1, 20).Draw(t, "round")
	labels := make([]int, rapid.IntRange(0, 50).Draw(t, "size"))
	for rank := range labels {
		labels[rank] = round[rank%len(round)]
	}
	return labels
}

func TestQueriesAgreeWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		labels := drawLabels(t)
		m := nodemap.New(labels)
		var seen []int
		for rank, label := range labels {
			if !slices.Contains(seen, label) {
				seen = append(seen, label)
			}
			var peers []int
			for other := range labels {
				if labels[other] == label {
					peers = append(peers, other)
				}
			}
			node := slices.Index(seen, label)
			clear(m.Ranks(node)) // must not reach the Map
			got := append([]int{m.Node(rank), m.LocalRank(rank), m.LocalSize(rank), m.Leader(node)}, m.Ranks(node)...)
			want := append([]int{node, slices.Index(peers, rank), len(peers), peers[0]}, peers...)
			if !slices.Equal(got, want) {
				t.Fatalf("rank %d: node, local rank, local size, leader and peers are %v, want %v", rank, got, want)
			}
		}
		if m.Size() != len(labels) || m.Nodes() != len(seen) {
			t.Fatalf("%d ranks on %d nodes, want %d on %d", m.Size(), m.Nodes(), len(labels), len(seen))
		}
	})
}

func TestBothTextsParseBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := nodemap.New(drawLabels(t))
		for _, text := range []string{m.String(), m.Compact()} {
			if back, err := nodemap.Parse(text, m.Size()); err != nil || !slices.Equal(nodesOf(back), nodesOf(m)) {
				t.Fatalf("%s gave %v, %v; want %v", text, nodesOf(back), err, nodesOf(m))
			}
		}
	})
}

func TestCompactIsTheFirstRoundThatWorks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		labels := drawLabels(t)
		m := nodemap.New(labels)
		for length := 0; ; length++ {
			round := nodemap.New(labels[:length]).String()
			if back, err := nodemap.Parse(round, m.Size()); err == nil && slices.Equal(nodesOf(back), nodesOf(m)) {
				if m.Compact() != round {
					t.Fatalf("got %s, want %s", m.Compact(), round)
				}
				return
			}
		}
	})
}

func TestDamagedTextGivesAnErrorOrEveryRank(t *testing.T) {
	pieces := rapid.SampledFrom([]string{",(0,2,1)", ",3", ",0", ",[1,0]x2147483647", ",[", "]x", "(", ")", ",", "0", " "})
	rapid.Check(t, func(t *rapid.T) {
		text := "(vector" + strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "pieces"), "") + ")"
		size := rapid.IntRange(0, 30).Draw(t, "size")
		if m, err := nodemap.Parse(text, size); err == nil && m.Size() != size {
			t.Fatalf("%s placed %d ranks, want %d", text, m.Size(), size)
		}
	})
}
