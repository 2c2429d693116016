package place

import (
	"slices"

	"github.com/muster/muster/internal/spec"
)

// A walk is the order in which ranks fill a list of hosts. It starts over when ranks remain.
type walk []stop

// A stop is an entry of the list.
type stop struct{ node, slots int }

// deal returns the nodes of count ranks that follow the dealt ones.
func (w walk) deal(dealt, count int, how spec.Dealing) []int {
	if len(w) == 0 { // The ranks connect to the only node.
		return make([]int, count)
	}
	total, round := 0, w.inOrder
	for _, s := range w {
		total += s.slots
	}
	if how.ByNode {
		round = w.inTurn(max(1, how.PerTurn))
	}
	nodes := make([]int, 0, count)
	for skip := dealt % total; len(nodes) < count; {
		for node := range round {
			if skip > 0 {
				skip--
				continue
			}
			nodes = append(nodes, node)
			if len(nodes) == count {
				break
			}
		}
	}
	return nodes
}

// inOrder fills each stop before the next.
func (w walk) inOrder(yield func(node int) bool) {
	for _, s := range w {
		for range s.slots {
			if !yield(s.node) {
				return
			}
		}
	}
}

// inTurn gives some ranks to each node that has slots left, until none has.
func (w walk) inTurn(each int) func(yield func(node int) bool) {
	return func(yield func(node int) bool) {
		for open := w.merged(); len(open) > 0; open = slices.DeleteFunc(open, func(s stop) bool { return s.slots == 0 }) {
			for i := range open {
				for range min(each, open[i].slots) {
					open[i].slots--
					if !yield(open[i].node) {
						return
					}
				}
			}
		}
	}
}

// merged returns one stop for each node, with all of its slots.
func (w walk) merged() walk {
	var merged walk
	position := map[int]int{}
	for _, s := range w {
		if i, seen := position[s.node]; seen {
			merged[i].slots += s.slots
		} else {
			position[s.node] = len(merged)
			merged = append(merged, s)
		}
	}
	return merged
}

// mapped returns the walk that a rank map lays over the nodes of w.
func (w walk) mapped(rankMap []int) walk {
	nodes, mapped := w.merged(), make(walk, len(rankMap))
	for rank, index := range rankMap {
		mapped[rank] = stop{nodes[index].node, 1}
	}
	return mapped
}

// withSlots returns a walk that gives each node that many. 0 leaves it as it is.
func (w walk) withSlots(slots int) walk {
	if slots == 0 {
		return w
	}
	even := w.merged()
	for i := range even {
		even[i].slots = slots
	}
	return even
}

// renumbered returns the same nodes for ranks in another order, in which each node has some ranks in a row in turn.
func renumbered(nodes []int, inARow int) []int {
	if inARow == 0 {
		return nodes
	}
	var dealt walk
	for _, node := range nodes {
		dealt = append(dealt, stop{node, 1})
	}
	return slices.Collect(dealt.inTurn(inARow))
}
