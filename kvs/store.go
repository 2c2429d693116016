package kvs

import "errors"

// ErrExists is the error of creating a space under a name that is taken.
var ErrExists = errors.New("space exists")

// A Store is a set of named spaces that share one limit on their size.
type Store struct {
	spaces      map[string]*Space
	size, limit int
}

// NewStore returns an empty Store that refuses, with [ErrFull], to grow past limit bytes.
// Each pair and each space counts as its text and 128 bytes more.
func NewStore(limit int) *Store {
	return &Store{spaces: map[string]*Space{}, limit: limit}
}

// Size returns the bytes that count against the limit.
func (s *Store) Size() int { return s.size }

// Create makes an empty space.
func (s *Store) Create(name string) (*Space, error) {
	if s.spaces[name] != nil {
		return nil, ErrExists
	}
	if overhead+len(name) > s.limit-s.size {
		return nil, ErrFull
	}
	space := &Space{store: s, entries: map[string]*entry{}}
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
