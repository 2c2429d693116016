package pmi

import (
	"context"
	"errors"

	"github.com/muster/muster/wire"
)

// Barrier returns when every rank of the group has called it. After it, each rank can get what the others put before it.
//
// If the server has refused a put that was held, the rank still joins the barrier, and then Barrier returns that error.
func (c *Client) Barrier(ctx context.Context) error {
	_, err := collective(ctx, c, func(ctx context.Context) (struct{}, error) { return struct{}{}, c.fence(ctx) })
	if err == nil { // The refusal is taken here, because a cancelled call never sees the result of fence.
		err = c.cache.takeRefusal()
	}
	return wrap(err, "barrier")
}

// collective runs work after the collectives before it. If ctx ends, only the wait does: the other ranks count on this
// one's part, and a part left out would pair this rank's next collective with the wrong one of theirs.
func collective[T any](ctx context.Context, c *Client, work func(context.Context) (T, error)) (T, error) {
	var none, result T
	done := make(chan struct{})
	c.mu.Lock()
	err := c.beginCall(ctx)
	previous := c.lastCollective
	if err == nil {
		c.lastCollective = done
	}
	c.mu.Unlock()
	if err != nil {
		return none, err
	}

	go func() {
		defer c.calls.Done()
		defer close(done)
		if previous != nil {
			<-previous
		}
		result, err = work(c.lifetime)
		if errors.Is(err, context.Canceled) {
			err = ErrFinalized
		}
	}()
	select {
	case <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// fence is the work of a barrier: it makes this rank's puts visible, and waits for the other ranks.
func (c *Client) fence(ctx context.Context) error {
	if c.cache.isOpen() {
		return c.cache.fence(ctx)
	}
	mark := c.ownPuts.mark()
	if _, err := ask(ctx, c.server, wire.Line(nil, "barrier_in").End(), "barrier_out"); err != nil {
		return err
	}
	c.ownPuts.cover(mark)
	return nil
}
