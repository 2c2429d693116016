// Package kvs holds the key-value spaces of a parallel job.
//
// A [Store] owns named spaces and bounds their total size. A [Space] finds a key by name or by its place in key order,
// and gives the changes since any earlier version, which is how its copies on other hosts are kept alike.
// Nothing here is safe for concurrent use.
package kvs

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

const (
	maxKey   = 1 << 10
	maxValue = 64 << 10

	// overhead is about what a pair or an empty space costs beyond its text.
	overhead = 128
)

// These errors say why a write is refused.
var (
	ErrKeyTooLong   = errors.New("key is longer than the limit of 1 KiB")
	ErrValueTooLong = errors.New("value is longer than the limit of 64 KiB")
	ErrFull         = errors.New("store is full")
)

// A Pair is a key and its value.
type Pair struct {
	Key, Value string
}

// A Version marks a moment in the life of one Space. The zero Version is its creation.
type Version uint64

// A Space is one set of pairs. Its [Store] makes it.
type Space struct {
	store   *Store
	entries table
	size    int

	version Version
	newest  entryID // the end of the list of written entries, oldest write first

	ordered *btree.Map[string, entryID] // nil until At is first called, since few jobs ever call it
}

// Len returns the number of keys.
func (s *Space) Len() int { return s.entries.len() }

// Get returns the value of key. It does not allocate.
func (s *Space) Get(key []byte) (value string, found bool) {
	if id := s.entries.findBytes(key); id != none {
		return s.entries.at(id).Value, true
	}
	return "", false
}

// All yields every pair, in no particular order.
func (s *Space) All() iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		for _, e := range s.entries.all() {
			if !yield(e.Pair) {
				return
			}
		}
	}
}

// Put copies key and value and writes them, over any earlier value.
func (s *Space) Put(key, value []byte) error {
	var text strings.Builder // one allocation for both
	text.Grow(len(key) + len(value))
	text.Write(key)
	text.Write(value)
	return s.Set(Pair{text.String()[:len(key)], text.String()[len(key):]})
}

// Set writes a pair as Put does, but keeps the caller's strings instead of copying them.
func (s *Space) Set(pair Pair) error {
	id := s.entries.find(pair.Key)
	switch growth := s.growth(id, pair); {
	case len(pair.Key) > maxKey:
		return ErrKeyTooLong
	case len(pair.Value) > maxValue:
		return ErrValueTooLong
	case growth > 0 && growth > s.store.limit-s.store.size:
		return ErrFull
	}
	s.markWritten(s.assign(id, pair))
	return nil
}

// Delete removes key, and reports whether it was there. [Space.Since] does not tell of deletions.
func (s *Space) Delete(key []byte) bool {
	id := s.entries.findBytes(key)
	if id == none {
		return false
	}
	pair := s.entries.at(id).Pair
	s.unlink(id)
	s.grow(-s.growth(none, pair))
	s.entries.remove(id)
	if s.ordered != nil {
		s.ordered.Delete(pair.Key)
	}
	return true
}

// At returns the pair that has index keys before it in byte order. After the first call it takes logarithmic time.
func (s *Space) At(index int) (pair Pair, found bool) {
	if s.ordered == nil {
		s.ordered = inKeyOrder(&s.entries)
	}
	if _, id, found := s.ordered.GetAt(index); found {
		return s.entries.at(id).Pair, true
	}
	return Pair{}, false
}

// Version returns the present version. Put and Set advance it.
func (s *Space) Version() Version { return s.version }

// Since returns the pairs written after version v, each key once with its present value, oldest write first.
// It takes time in proportion to their number.
func (s *Space) Since(v Version) []Pair {
	count := 0
	for id := s.newest; id != none && s.entries.at(id).written > v; id = s.entries.at(id).older {
		count++
	}
	pairs := slices.Grow([]Pair(nil), count)
	for id := s.newest; id != none && s.entries.at(id).written > v; id = s.entries.at(id).older {
		pairs = append(pairs, s.entries.at(id).Pair)
	}
	slices.Reverse(pairs)
	return pairs
}

// Merge takes in pairs from the original of which s is a copy. They do not count as written here.
//
// The original had seen this copy's writes up to version seen. A key written here after that keeps its value, since
// the original will order that write later. Merge refuses nothing, or the copies would differ.
func (s *Space) Merge(pairs []Pair, seen Version) {
	for _, pair := range pairs {
		if id := s.entries.find(pair.Key); id == none || s.entries.at(id).written <= seen {
			s.assign(id, pair)
		}
	}
}

// growth returns the bytes by which the space grows when pair replaces an entry, which may be none.
func (s *Space) growth(id entryID, pair Pair) int {
	if id == none {
		return overhead + len(pair.Key) + len(pair.Value)
	}
	return len(pair.Value) - len(s.entries.at(id).Value)
}

func (s *Space) grow(bytes int) {
	s.size += bytes
	s.store.size += bytes
}

// assign stores pair in an entry, or in a new one if that is none, and returns the entry. It checks no limit.
func (s *Space) assign(id entryID, pair Pair) entryID {
	s.grow(s.growth(id, pair))
	switch {
	case id == none:
		id = s.entries.add(pair)
	case s.entries.at(id).Value == pair.Value:
		return id
	default: // Storing the key again lets go of the old one, which shares its memory with the old value.
		s.entries.at(id).Pair = pair
	}
	if s.ordered != nil {
		s.ordered.Set(pair.Key, id)
	}
	return id
}

// markWritten advances the version, and moves an entry to the end of the list of written entries.
func (s *Space) markWritten(id entryID) {
	s.unlink(id)
	s.version++
	e := s.entries.at(id)
	e.written, e.older = s.version, s.newest
	if s.newest != none {
		s.entries.at(s.newest).newer = id
	}
	s.newest = id
}

func (s *Space) unlink(id entryID) {
	e := s.entries.at(id)
	if e.older != none {
		s.entries.at(e.older).newer = e.newer
	}
	if e.newer != none {
		s.entries.at(e.newer).older = e.older
	}
	if s.newest == id {
		s.newest = e.older
	}
	e.older, e.newer = none, none
}
