package kvs

import (
	"errors"
	"maps"
	"slices"
)

// ErrExists is the error of creating a space under a name that is taken.
var ErrExists = errors.New("space exists")

// A Store is a set of named spaces that share one limit on their size.
type Store struct {
	spaces map[string]*Space
	*budget
}

// A budget counts the bytes of a Store and its siblings against their one limit.
type budget struct {
	size, limit int
}

// NewStore returns an empty Store that refuses, with [ErrFull], to grow past limit bytes.
// Each pair and each space counts as its text and 128 bytes more.
func NewStore(limit int) *Store {
	return &Store{spaces: map[string]*Space{}, budget: &budget{limit: limit}}
}

// Sibling returns an empty Store with names of its own, whose size counts together with that of s.
func (s *Store) Sibling() *Store {
	return &Store{spaces: map[string]*Space{}, budget: s.budget}
}

// Size returns the bytes that count against the limit.
func (s *Store) Size() int { return s.size }

// Names returns the names of the spaces, in byte order.
func (s *Store) Names() []string { return slices.Sorted(maps.Keys(s.spaces)) }

// Create makes an empty space.
func (s *Store) Create(name string) (*Space, error) {
	if s.spaces[name] != nil {
		return nil, ErrExists
	}
	if overhead+len(name) > s.limit-s.size {
		return nil, ErrFull
	}
	space := &Space{store: s, entries: table{index: newIndex()}}
	space.grow(overhead + len(name))
	s.spaces[name] = space
	return space, nil
}

// Space returns the space of that name, or nil.
func (s *Store) Space(name string) *Space { return s.spaces[name] }

// Destroy removes a space, which must not be used again, and reports whether it was there.
func (s *Store) Destroy(name string) bool {
	space := s.spaces[name]
	if space == nil {
		return false
	}
	s.size -= space.size
	delete(s.spaces, name)
	return true
}
