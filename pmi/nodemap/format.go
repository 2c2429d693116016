package nodemap

import "fmt"

// A block gives the next ranksPerNode ranks to each of nodeCount nodes in turn.
type block struct {
	firstNode, nodeCount, ranksPerNode int
}

// String returns the text that every MPI library reads: plain triples that cover every rank, such as (vector,(0,1,8)).
func (m Map) String() string { return format(m.node) }

// Compact returns the triples of the shortest round that, repeated, gives m. Only a reader that wraps around, as
// [Parse] does and Intel MPI does not, gets m back from it.
func (m Map) Compact() string { return format(m.node[:period(m.node)]) }

func format(nodeOfRank []int) string {
	text := []byte("(vector")
	for _, b := range blocks(nodeOfRank) {
		text = fmt.Appendf(text, ",(%d,%d,%d)", b.firstNode, b.nodeCount, b.ranksPerNode)
	}
	return string(append(text, ')'))
}

// blocks joins runs of ranks that are equally long and lie on successive nodes.
func blocks(nodeOfRank []int) []block {
	var all []block
	for rest := nodeOfRank; len(rest) > 0; {
		node, run := rest[0], 1
		for run < len(rest) && rest[run] == node {
			run++
		}
		rest = rest[run:]
		if last := len(all) - 1; last >= 0 && all[last].ranksPerNode == run && all[last].firstNode+all[last].nodeCount == node {
			all[last].nodeCount++
		} else {
			all = append(all, block{node, 1, run})
		}
	}
	return all
}

// period returns the length of the shortest prefix whose repetition gives nodes, the last time perhaps in part.
// That is the whole less its longest proper prefix that is also a suffix, which takes linear time to find.
func period(nodes []int) int {
	if len(nodes) == 0 {
		return 0
	}
	overlap := make([]int, len(nodes)) // overlap[i] is the length of that proper prefix for nodes[:i+1].
	for i := 1; i < len(nodes); i++ {
		n := overlap[i-1]
		for n > 0 && nodes[i] != nodes[n] {
			n = overlap[n-1]
		}
		if nodes[i] == nodes[n] {
			n++
		}
		overlap[i] = n
	}
	return len(nodes) - overlap[len(nodes)-1]
}
