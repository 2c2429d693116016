package kvs

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// inKeyOrder returns a tree of a table's entries.
func inKeyOrder(t *table) *btree.Map[string, entryID] {
	// Eight bytes from where the keys begin to differ settle most comparisons, with no wait for the keys themselves.
	type item struct {
		head uint64
		id   entryID
	}
	items, skipped := make([]item, 0, t.len()), len(commonPrefix(t))
	for id, e := range t.all() {
		var head [8]byte
		copy(head[:], e.Key[skipped:])
		items = append(items, item{binary.BigEndian.Uint64(head[:]), id})
	}
	slices.SortFunc(items, func(a, b item) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return strings.Compare(t.at(a.id).Key, t.at(b.id).Key)
	})
	tree := new(btree.Map[string, entryID])
	for _, next := range items {
		tree.Load(t.at(next.id).Key, next.id)
	}
	return tree
}

// commonPrefix returns what all keys start with.
func commonPrefix(t *table) (prefix string) {
	isFirst := true
	for _, e := range t.all() {
		if isFirst {
			prefix, isFirst = e.Key, false
		}
		for !strings.HasPrefix(e.Key, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return prefix
}
