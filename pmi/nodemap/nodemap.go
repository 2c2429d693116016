// Package nodemap says which ranks of a job share a node.
//
// It reads and writes the text that PMI servers keep under the key PMI_process_mapping. It does no I/O, and knows nodes
// only by number, not by name.
package nodemap

import "slices"

// A Map places each rank on a node. Nodes are numbered from 0 in order of first use.
//
// A Map never changes, so it may be copied and shared between goroutines. The zero Map has no ranks. A method panics
// if it is given a rank or a node that the Map lacks.
type Map struct {
	node      []int // by rank
	localRank []int // by rank
	members   []int // the ranks of node 0, then those of node 1, and so on
	bounds    []int // node n has members[bounds[n]:bounds[n+1]]
}

// New returns the Map in which two ranks share a node if they have the same number in nodeOfRank.
func New(nodeOfRank []int) Map {
	size := len(nodeOfRank)
	m := Map{node: make([]int, size), localRank: make([]int, size), members: make([]int, size)}
	numbers := map[int]int{}
	var counts []int
	for rank, label := range nodeOfRank {
		node, known := numbers[label]
		if !known {
			node = len(counts)
			numbers[label] = node
			counts = append(counts, 0)
		}
		m.node[rank] = node
		m.localRank[rank] = counts[node]
		counts[node]++
	}
	m.bounds = make([]int, len(counts)+1)
	for node, count := range counts {
		m.bounds[node+1] = m.bounds[node] + count
	}
	for rank, node := range m.node {
		m.members[m.bounds[node]+m.localRank[rank]] = rank
	}
	return m
}

// Size returns the number of ranks.
func (m Map) Size() int { return len(m.node) }

// Nodes returns the number of nodes.
func (m Map) Nodes() int { return max(len(m.bounds)-1, 0) }

// Node returns the node that rank is on.
func (m Map) Node(rank int) int { return m.node[rank] }

// LocalRank returns how many lower ranks are on rank's node.
func (m Map) LocalRank(rank int) int { return m.localRank[rank] }

// LocalSize returns how many ranks are on rank's node, itself included.
func (m Map) LocalSize(rank int) int { return len(m.ranksOn(m.node[rank])) }

// Leader returns the lowest rank on node.
func (m Map) Leader(node int) int { return m.ranksOn(node)[0] }

// Ranks returns the ranks on node in ascending order, in a new slice.
func (m Map) Ranks(node int) []int { return slices.Clone(m.ranksOn(node)) }

func (m Map) ranksOn(node int) []int { return m.members[m.bounds[node]:m.bounds[node+1]] }
