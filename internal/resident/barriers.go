package resident

import (
	"fmt"
	"maps"
	"slices"
)

// barriers are the scripts' barriers, by name. One exists only while somebody waits in it.
type barriers map[string]namedBarrier

type namedBarrier struct {
	count   int
	waiting waiters
}

func (all barriers) arrive(c *client, request Arrive) {
	if c.refuseLong("the barrier's name", request.Barrier) {
		return
	}
	b, exists := all[request.Barrier]
	if !exists {
		b = namedBarrier{request.Count, waiters{}}
		all[request.Barrier] = b
	} else if b.count != request.Count {
		c.refuse(fmt.Sprintf("barrier %s is waiting for a count of %d, not %d", request.Barrier, b.count, request.Count))
		return
	}
	b.waiting.add(c, func() { delete(all, request.Barrier) })
	if len(b.waiting) >= b.count {
		b.waiting.release(Result{})
	}
}

func (all barriers) status() []NamedBarrierStatus {
	status := []NamedBarrierStatus{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		status = append(status, NamedBarrierStatus{Name: name, Count: all[name].count, Waiting: all[name].waiting.addresses()})
	}
	return status
}
