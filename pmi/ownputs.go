package pmi

import (
	"fmt"
	"sync"
)

// ownPuts records what this rank has put under a server other than Muster, to make up for two faults of the Hydras
// before MPICH 5. They hide a put even from its writer until the next barrier. And they accept a second put of a key,
// but then serve either value, depending on how full their table is.
type ownPuts struct {
	mu      sync.Mutex
	puts    map[string]ownPut
	count   int // how many puts the server has accepted
	covered int // how many of those a barrier has covered
}

type ownPut struct {
	value  string
	number int // its place among the accepted puts, from 1; 0 until then
}

// propose records a put that is about to be sent, and refuses one that would change a key's value. The same pair may come
// again, since a cancelled put leaves its caller in doubt.
func (o *ownPuts) propose(key, value string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	earlier, found := o.puts[key]
	if found && earlier.value != value {
		return fmt.Errorf("the key %w, and only Muster can be trusted to replace a value", ErrExists)
	}
	if o.puts == nil {
		o.puts = map[string]ownPut{}
	}
	o.puts[key] = ownPut{value, earlier.number}
	return nil
}

// accept records that the server has accepted the proposed put of key.
func (o *ownPuts) accept(key string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.count++
	o.puts[key] = ownPut{o.puts[key].value, o.count}
}

// uncovered returns the value of a put that the server may still be hiding.
func (o *ownPuts) uncovered(key string) (value string, found bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	put := o.puts[key]
	return put.value, put.number > o.covered
}

// mark returns a number that stands for the puts so far. Another goroutine may add more before a barrier has returned.
func (o *ownPuts) mark() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.count
}

// cover records that a barrier has covered the puts of a mark.
func (o *ownPuts) cover(mark int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.covered = mark
}
