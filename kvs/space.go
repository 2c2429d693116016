// Package kvs holds the key-value spaces of a parallel job.
//
// A [Store] owns named spaces and bounds their total size. A [Space] finds a key by name or by its place in key order,
// and gives the changes since any earlier version, which is how its copies on other hosts are kept alike.
// Nothing here is safe for concurrent use.
package kvs

import (
	"errors"
	"iter"
	"maps"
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
	entries map[string]*entry
	size    int

	version Version
	newest  *entry // the end of the list of written entries, oldest write first

	ordered *btree.Map[string, *entry] // nil until At is first called, since few jobs ever call it
}

type entry struct {
	Pair
	written      Version // the version of its last write, or 0 if it has only been merged
	older, newer *entry
}

// Len returns the number of keys.
func (s *Space) Len() int { return len(s.entries) }

// Get returns the value of key. It does not allocate.
func (s *Space) Get(key []byte) (value string, found bool) {
	if e := s.entries[string(key)]; e != nil {
		return e.Value, true
	}
	return "", false
}

// All yields every pair, in no particular order.
func (s *Space) All() iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		for _, e := range s.entries {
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
	e := s.entries[pair.Key]
	switch growth := growth(e, pair); {
	case len(pair.Key) > maxKey:
		return ErrKeyTooLong
	case len(pair.Value) > maxValue:
		return ErrValueTooLong
	case growth > 0 && growth > s.store.limit-s.store.size:
		return ErrFull
	}
	s.markWritten(s.assign(e, pair))
	return nil
}

// Delete removes key, and reports whether it was there. [Space.Since] does not tell of deletions.
func (s *Space) Delete(key []byte) bool {
	e := s.entries[string(key)]
	if e == nil {
		return false
	}
	s.unlink(e)
	s.grow(-growth(nil, e.Pair))
	delete(s.entries, e.Key)
	if s.ordered != nil {
		s.ordered.Delete(e.Key)
	}
	return true
}

// At returns the pair that has index keys before it in byte order. After the first call it takes logarithmic time.
func (s *Space) At(index int) (pair Pair, found bool) {
	if s.ordered == nil {
		s.ordered = new(btree.Map[string, *entry])
		for _, key := range slices.Sorted(maps.Keys(s.entries)) {
			s.ordered.Load(key, s.entries[key])
		}
	}
	if _, e, found := s.ordered.GetAt(index); found {
		return e.Pair, true
	}
	return Pair{}, false
}

// Version returns the present version. Put and Set advance it.
func (s *Space) Version() Version { return s.version }

// Since returns the pairs written after version v, each key once with its present value, oldest write first.
// It takes time in proportion to their number.
func (s *Space) Since(v Version) []Pair {
	count := 0
	for e := s.newest; e != nil && e.written > v; e = e.older {
		count++
	}
	pairs := slices.Grow([]Pair(nil), count)
	for e := s.newest; e != nil && e.written > v; e = e.older {
		pairs = append(pairs, e.Pair)
	}
	slices.Reverse(pairs)
	return pairs
}

// Merge takes in pairs from the original of which s is a copy. They do not count as written here.
//
// The original had seen this copy's writes up to version seen. A key written here after that keeps its value, since
// the original will order that write later. Merge refuses nothing, or the copies would differ.
func (s *Space) Merge(pairs []Pair, seen Version) {
	if len(pairs) > 2*len(s.entries) { // One move to a table of the right size saves those of its growth.
		larger := make(map[string]*entry, len(s.entries)+len(pairs))
		maps.Copy(larger, s.entries)
		s.entries = larger
	}
	for _, pair := range pairs {
		if e := s.entries[pair.Key]; e == nil || e.written <= seen {
			s.assign(e, pair)
		}
	}
}

// growth returns the bytes by which a space grows when pair replaces e, which may be nil.
func growth(e *entry, pair Pair) int {
	if e == nil {
		return overhead + len(pair.Key) + len(pair.Value)
	}
	return len(pair.Value) - len(e.Value)
}

func (s *Space) grow(bytes int) {
	s.size += bytes
	s.store.size += bytes
}

// assign stores pair in e, or in a new entry if e is nil, and returns the entry. It checks no limit.
func (s *Space) assign(e *entry, pair Pair) *entry {
	s.grow(growth(e, pair))
	if e == nil {
		e = new(entry)
	} else if e.Value == pair.Value {
		return e
	}
	// Storing the key again lets go of the old one, which shares its memory with the old value.
	e.Pair = pair
	s.entries[pair.Key] = e
	if s.ordered != nil {
		s.ordered.Set(pair.Key, e)
	}
	return e
}

// markWritten advances the version, and moves e to the end of the list of written entries.
func (s *Space) markWritten(e *entry) {
	s.unlink(e)
	s.version++
	e.written = s.version
	e.older = s.newest
	if s.newest != nil {
		s.newest.newer = e
	}
	s.newest = e
}

func (s *Space) unlink(e *entry) {
	if e.older != nil {
		e.older.newer = e.newer
	}
	if e.newer != nil {
		e.newer.older = e.older
	}
	if s.newest == e {
		s.newest = e.older
	}
	e.older, e.newer = nil, nil
}
