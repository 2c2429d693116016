package job

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/msg"
)

// orderedNodes returns the index of the node of each order of this step.
func orderedNodes(s *step) (indexes []int) {
	for _, order := range s.effects.Orders {
		indexes = append(indexes, order.Node)
	}
	return indexes
}

func TestNodesAreInUseFromTheirFirstOrderUntilTheyAreGone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := new(step)
		nodes := threeNodes(s)
		var hasHadOrder, isGone [3]bool
		inUse := func() (indexes []int) {
			for index := range nodes.all {
				if hasHadOrder[index] && !isGone[index] {
					indexes = append(indexes, index)
				}
			}
			return indexes
		}
		t.Repeat(map[string]func(*rapid.T){
			"order": func(t *rapid.T) {
				index := rapid.IntRange(0, 2).Draw(t, "node")
				nodes.order(nodes.all[index], msg.Forward{})
				hasHadOrder[index] = true
				if got := orderedNodes(s); slices.Equal(got, []int{index}) == isGone[index] {
					t.Fatalf("an order to node %d (gone: %v) went to %v", index, isGone[index], got)
				}
			},
			"order all": func(t *rapid.T) {
				nodes.orderAll(msg.Forward{})
				if got := orderedNodes(s); !slices.Equal(got, inUse()) {
					t.Fatalf("an order to all went to %v, want %v", got, inUse())
				}
			},
			"dismiss": func(t *rapid.T) { nodes.setStage(drawWhere(t, nodes.all, (*node).isInUse), dismissed) },
			"lose": func(t *rapid.T) {
				index := rapid.IntRange(0, 2).Draw(t, "node")
				nodes.setStage(nodes.all[index], gone)
				isGone[index] = true
			},
			"": func(t *rapid.T) {
				s.begin(s.now)
				if nodes.inUse != len(inUse()) {
					t.Fatalf("the count is %d, but nodes %v are in use", nodes.inUse, inUse())
				}
			},
		})
	})
}
