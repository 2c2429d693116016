package kvs

import "iter"

// pageSize is how many entries are allocated together, once a table has that many.
const pageSize = 1 << 10

// An entryID is the place of an entry in its table, counted from 1.
type entryID uint32

const none entryID = 0

type entry struct {
	Pair
	written      Version // written is the version of its last write, or 0 if it has only been merged.
	older, newer entryID // These are its neighbours among the written entries.
	isLive       bool
}

// A table holds entries in the order in which they came, so that a pass over them reads memory in order too.
type table struct {
	pages [][]entry
	count int       // count includes the vacant entries.
	spare []entryID // These are vacant.
	index index

	// latest is the entry that was last found. Keys are often wanted in the order in which they came, as when a fence
	// brings a node's own puts back. So the next entry is tried before the index, which may be far larger than the cache.
	latest entryID
}

func (t *table) len() int { return t.index.used }

// at returns an entry. The pointer is good until the next add.
func (t *table) at(id entryID) *entry { return &t.pages[(id-1)/pageSize][(id-1)%pageSize] }

// next returns the live entry that follows the latest, or nil.
func (t *table) next() *entry {
	if int(t.latest) < t.count && t.at(t.latest+1).isLive {
		return t.at(t.latest + 1)
	}
	return nil
}

// find returns the entry of a key, or none.
func (t *table) find(key string) entryID {
	if e := t.next(); e != nil && e.Key == key {
		return t.found(t.latest + 1)
	}
	return t.found(t.index.find(t.index.hashString(key), func(id entryID) bool { return t.at(id).Key == key }))
}

// findBytes is find without the copy that a conversion to a string would make.
func (t *table) findBytes(key []byte) entryID {
	if e := t.next(); e != nil && e.Key == string(key) {
		return t.found(t.latest + 1)
	}
	return t.found(t.index.find(t.index.hash(key), func(id entryID) bool { return t.at(id).Key == string(key) }))
}

func (t *table) found(id entryID) entryID {
	if id != none {
		t.latest = id
	}
	return id
}

// add takes a pair whose key is new.
func (t *table) add(pair Pair) entryID {
	id := t.vacancy()
	*t.at(id) = entry{Pair: pair, isLive: true}
	t.index.add(slot{t.index.hashString(pair.Key), id})
	return id
}

func (t *table) vacancy() entryID {
	if last := len(t.spare) - 1; last >= 0 {
		id := t.spare[last]
		t.spare = t.spare[:last]
		return id
	}
	if t.count%pageSize == 0 { // The first page starts empty, since most spaces are small.
		t.pages = append(t.pages, make([]entry, 0, min(t.count, pageSize)))
	}
	page := &t.pages[t.count/pageSize]
	*page = append(*page, entry{})
	t.count++
	return entryID(t.count)
}

func (t *table) remove(id entryID) {
	t.index.remove(slot{t.index.hashString(t.at(id).Key), id})
	*t.at(id) = entry{}
	t.spare = append(t.spare, id)
	if t.len() == 0 {
		*t = table{index: newIndex()}
	}
}

// all yields the live entries. The table may change meanwhile.
func (t *table) all() iter.Seq2[entryID, *entry] {
	return func(yield func(entryID, *entry) bool) {
		for id := entryID(1); int(id) <= t.count; id++ {
			if e := t.at(id); e.isLive && !yield(id, e) {
				return
			}
		}
	}
}
