package pmi

import (
	"context"
	"fmt"
	"sync"

	"github.com/muster/muster/internal/snapshot"
	"github.com/muster/muster/wire"
)

// A cache is what a rank under Muster knows of its group's space without asking: its own recent puts, and beneath them
// the snapshot of the last barrier. Under other servers it stays the zero value, which holds nothing.
type cache struct {
	conn          *conn
	kvsname       string
	wantsSnapshot bool // Only the running collective touches it.

	// mu is never held across a system call, so a get waits for no barrier. A segment is unmapped only after it has
	// been taken out under mu, when nobody can be reading it.
	mu       sync.RWMutex
	puts     heldPuts
	segments segments
	covered  int   // how many of the puts the snapshot covers
	refused  error // the first refusal of a put that has not yet been reported
}

// open puts the cache to use, if s is a connection. A process that runs alone has nothing to save.
func (c *cache) open(s server, kvsname string) {
	c.kvsname = kvsname
	switch s := s.(type) {
	case inheritedConn:
		c.conn = s.conn
		c.wantsSnapshot = true
	case dialedConn:
		c.conn = s.conn // TCP carries no descriptors, so there is no snapshot.
	}
}

func (c *cache) isOpen() bool { return c.conn != nil }

// close empties the cache. No call may be under way, or begin later.
func (c *cache) close() {
	c.segments.unmap()
	c.segments = nil
	c.puts = heldPuts{}
}

// get looks among the rank's own puts and then in the snapshot. It reports false if the server must be asked.
func (c *cache) get(key string) (value string, found bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if value, found := c.puts.get(key); found {
		return value, true
	}
	if c.puts.forgotten > c.covered { // The snapshot may have an older value than a put that is no longer here.
		return "", false
	}
	return c.segments.get(key)
}

// put holds a pair. It waits only if it must make room.
func (c *cache) put(ctx context.Context, key, value string) error {
	for {
		c.mu.Lock()
		added := c.puts.add(field{key, value})
		c.mu.Unlock()
		if added {
			return nil
		}
		answered, err := c.flush(ctx)
		if err != nil {
			return err
		}
		c.mu.Lock()
		c.puts.forget(answered)
		c.mu.Unlock()
	}
}

// flush sends the puts that were made before it, and returns their number once all are answered.
// A refusal is not its error, but is kept for takeRefusal.
func (c *cache) flush(ctx context.Context) (int, error) {
	c.mu.RLock()
	made, answered := c.puts.made(), c.puts.answered
	c.mu.RUnlock()
	if answered == made {
		return made, nil
	}
	return made, c.conn.pipeline(ctx, "put_result", c.recordPutResult, func() ([]byte, int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.puts.nextBatch(c.kvsname, made)
	})
}

func (c *cache) recordPutResult(r reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := c.puts.at(c.puts.answered).key
	c.puts.answered++
	if err := r.refusal(); err != nil {
		c.puts.forget(c.puts.answered) // Otherwise a get would return what was never stored.
		if c.refused == nil {
			c.refused = fmt.Errorf("the earlier put of %.80q: %w", key, err)
		}
	}
}

// takeRefusal returns an error if a put has been refused since it was last called.
func (c *cache) takeRefusal() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.refused
	c.refused = nil
	return err
}

// fence sends the held puts, joins a barrier, and moves on to its snapshot.
func (c *cache) fence(ctx context.Context) error {
	flushed, err := c.flush(ctx)
	if err != nil {
		return err
	}
	request := wire.Line(nil, "barrier_in")
	if c.wantsSnapshot {
		request = request.Int("snapshot", snapshot.Version)
	}
	r, descriptors, err := c.conn.exchangeForDescriptors(ctx, request.End(), "barrier_out")
	if err != nil {
		return err
	}
	defer closeAll(descriptors)
	var next, obsolete segments
	if c.wantsSnapshot {
		next, obsolete, c.wantsSnapshot = c.segments.afterBarrier(r, descriptors)
	}

	// These change in one step, so that no get finds the old snapshot without the puts that shadowed it.
	c.mu.Lock()
	c.segments = next
	c.puts.forget(flushed)
	err = r.refusal()
	if err == nil { // The snapshot of a failed barrier may lack the puts.
		c.covered = flushed
	}
	c.mu.Unlock()
	obsolete.unmap()
	return err
}
