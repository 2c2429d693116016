package snapshot

import "github.com/muster/muster/kvs"

// A Stack says what each segment of a snapshot holds. A newer segment shadows an older one. The zero value is empty.
//
// A segment cannot change once it is shared, so a fence adds one. Each is kept more than twice as large as the next, by
// merging: the stack stays shallow, and a pair is written again only a logarithmic number of times.
type Stack struct {
	layers []layer // oldest first
}

// A layer is the content of one segment.
type layer struct {
	pairs []kvs.Pair
	size  int // of the records, in bytes
}

// Push adds changes, whose keys must differ. It returns how many of the oldest segments stay as they are, and the pairs of
// the one new segment that replaces the rest.
func (s *Stack) Push(changes []kvs.Pair) (kept int, top []kvs.Pair) {
	const page = 4 << 10 // A smaller segment saves no memory.
	kept = len(s.layers)
	size := sizeOfRecords(changes)
	for kept > 0 && s.layers[kept-1].size <= max(2*size, page) {
		kept--
		size += s.layers[kept].size
	}
	top = merge(append(s.layers[kept:], layer{pairs: changes}))
	clear(s.layers[kept:cap(s.layers)])
	s.layers = append(s.layers[:kept], layer{top, sizeOfRecords(top)})
	return kept, top
}

// merge returns the newest pair of each key.
func merge(layers []layer) (pairs []kvs.Pair) {
	if len(layers) == 1 {
		return layers[0].pairs
	}
	seen := map[string]bool{}
	for i := len(layers) - 1; i >= 0; i-- {
		for _, pair := range layers[i].pairs {
			if !seen[pair.Key] {
				seen[pair.Key] = true
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}
