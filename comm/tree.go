package comm

// A tree is one rank's place in a binomial tree. The ranks stand in order from the root, going round, and each has below it a run
// of those that follow it. A message reaches all in as many steps as the size has bits.
type tree struct {
	isRoot   bool
	parent   int
	count    int      // of the ranks in its run, itself included
	children []branch // nearest first
}

type branch struct {
	rank   int
	offset int // from its parent, in the order of the tree
	count  int // of the ranks in its run
}

func treeOf(rank, root, size int) tree {
	place := (rank - root + size) % size
	t := tree{isRoot: place == 0, count: size}
	if place > 0 {
		lowestBit := place & -place
		t.parent, t.count = (rank-lowestBit+size)%size, min(lowestBit, size-place)
	}
	for offset := 1; offset < t.count; offset *= 2 {
		t.children = append(t.children, branch{rank: (rank + offset) % size, offset: offset, count: min(offset, t.count-offset)})
	}
	return t
}
