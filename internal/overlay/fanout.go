package overlay

import (
	"maps"
	"slices"
)

// top stands for mpiexec itself, where a node's index would say who starts a host.
const top = -1

// A fanout says which host starts which, under -fanout. The nodes form a heap, in the order of their first launch.
//
// Invariant: neither mpiexec nor any node has more than most children.
type fanout struct {
	most     int
	heap     []int       // of nodes; one that is lost keeps its place
	places   map[int]int // of each node in the heap
	parents  map[int]int // of each node that is in the tree now
	children map[int]int // how many each has
}

func newFanout(most int) *fanout {
	return &fanout{most: most, places: map[int]int{}, parents: map[int]int{}, children: map[int]int{}}
}

// add puts a node in the tree, and returns its parent.
func (f *fanout) add(node int) (parent int) {
	place, hasPlace := f.places[node]
	if !hasPlace {
		place = len(f.heap)
		f.places[node] = place
		f.heap = append(f.heap, node)
	}
	parent = top
	if place >= f.most {
		parent = f.heap[place/f.most-1]
	}
	// That parent may be a host that an earlier spawn could not start, or may have taken the children of such a host.
	if !f.hasRoom(parent) {
		others := append([]int{top}, slices.Sorted(maps.Keys(f.parents))...)
		parent = others[slices.IndexFunc(others, f.hasRoom)] // A leaf always has.
	}
	f.parents[node] = parent
	f.children[parent]++
	return parent
}

func (f *fanout) hasRoom(node int) bool {
	_, isInTree := f.parents[node]
	return (node == top || isInTree) && f.children[node] < f.most
}

// remove does nothing for a node that is not in the tree.
func (f *fanout) remove(node int) {
	if parent, isInTree := f.parents[node]; isInTree {
		f.children[parent]--
		delete(f.parents, node)
	}
}
