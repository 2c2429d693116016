package kvs

import (
	"hash/maphash"
	"math/bits"
)

// An index finds entries by the hashes of their keys. It is a hash table with linear probing.
//
// A large Go map takes several waits for memory to find a key, and the collector follows its pointers in random order.
// This one takes one wait, and has no pointers. Its slots are in the order of their hashes, so it grows in one sweep.
//
// Invariant: at least a quarter of the slots are empty, and none is between a slot's home and its place.
type index struct {
	seed  maphash.Seed // seed is random, so that no client can choose keys that collide.
	slots []slot       // Their number is a power of two.
	used  int
}

type slot struct {
	hash uint32
	id   entryID // id is none in an empty slot.
}

func newIndex() index { return index{seed: maphash.MakeSeed(), slots: make([]slot, 2)} }

func (x *index) hash(key []byte) uint32       { return uint32(maphash.Bytes(x.seed, key)) }
func (x *index) hashString(key string) uint32 { return uint32(maphash.String(x.seed, key)) }

// home returns where the search for a hash begins.
func (x *index) home(hash uint32) int {
	return int(hash >> (32 - bits.TrailingZeros(uint(len(x.slots)))))
}

// wrap returns the place that is so many slots from the first, around the end.
func (x *index) wrap(place int) int { return place & (len(x.slots) - 1) }

// find returns the entry with that hash that isWanted accepts, or none.
func (x *index) find(hash uint32, isWanted func(entryID) bool) entryID {
	for at := x.home(hash); ; at = x.wrap(at + 1) {
		if s := x.slots[at]; s.id == none || (s.hash == hash && isWanted(s.id)) {
			return s.id
		}
	}
}

func (x *index) add(s slot) {
	x.used++
	if 4*x.used > 3*len(x.slots) {
		old := x.slots
		x.slots = make([]slot, 2*len(old))
		clear(x.slots) // A fresh page that is read before it is written costs two faults.
		for _, moved := range old {
			if moved.id != none {
				x.place(moved)
			}
		}
	}
	x.place(s)
}

func (x *index) place(s slot) {
	at := x.home(s.hash)
	for x.slots[at].id != none {
		at = x.wrap(at + 1)
	}
	x.slots[at] = s
}

// remove takes out a slot that is there, and closes the gap with the later ones whose search would stop at it.
func (x *index) remove(s slot) {
	gap := x.home(s.hash)
	for x.slots[gap] != s {
		gap = x.wrap(gap + 1)
	}
	for at := x.wrap(gap + 1); x.slots[at].id != none; at = x.wrap(at + 1) {
		if x.wrap(at-x.home(x.slots[at].hash)) >= x.wrap(at-gap) {
			x.slots[gap] = x.slots[at]
			gap = at
		}
	}
	x.slots[gap] = slot{}
	x.used--
}
