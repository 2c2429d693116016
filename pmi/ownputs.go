package pmi

import (
	"fmt"
	"sync"
)

// ownPuts records what this rank has put under a server other than Muster, to make up for two faults of the Hydras
// before MPICH 5. They hide a put even from its writer until the next barrier. And they accept a second put of a key,
// but then serve either value, depending on how full their table is.
type ownPuts struct {
	mu     sync.Mutex
	puts   map[string]ownPut
	count  int // of the puts that the server has accepted
	fenced int // how many of those a barrier has covered
}

type ownPut struct {
	value  string
	number int // its place among the accepted puts, from 1; 0 until then
}

// propose comes before a put. The same pair may come again, since a cancelled put leaves its caller in doubt.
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

func (o *ownPuts) accept(key string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.count++
	o.puts[key] = ownPut{o.puts[key].value, o.count}
}

// unfenced returns the value of a put that the server may still be hiding.
func (o *ownPuts) unfenced(key string) (value string, found bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	put := o.puts[key]
	return put.value, put.number > o.fenced
}

// mark stands for the puts so far. Another goroutine may add more before a barrier has returned.
func (o *ownPuts) mark() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.count
}

func (o *ownPuts) fence(mark int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.fenced = mark
}
