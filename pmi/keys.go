package pmi

import (
	"context"
	"fmt"

	"github.com/muster/muster/wire"
)

// Put stores a pair in the group's own space. This rank can get it at once, and the others after a [Client.Barrier].
//
// Under Muster a second put of a key replaces the first. Other servers may go on serving the first, so under them a rank
// that changes a key of its own gets [ErrExists], and no two ranks should put the same key.
//
// Under Muster the pair is held, and sent later with others. If the server then refuses it, as when its store is full,
// the next [Client.Barrier], [Client.Allgather] or [Client.Finalize] returns the error.
func (c *Client) Put(ctx context.Context, key, value string) error {
	return c.GroupSpace().Put(ctx, key, value)
}

// Get returns the value of a key in the group's own space. It does not wait for a key to appear, but fails with
// [ErrNotFound].
//
// Under Muster, a key that was put before the last barrier is read from the snapshot, with no system call.
func (c *Client) Get(ctx context.Context, key string) (string, error) {
	return c.GroupSpace().Get(ctx, key)
}

// put sends a pair at once, without holding it, and returns the server's answer.
func (c *Client) put(ctx context.Context, kvsname, key, value string) error {
	_, err := c.askAfterPuts(ctx, putRequest(nil, kvsname, key, value), "put_result")
	return missingSpace(err, kvsname)
}

func (c *Client) get(ctx context.Context, kvsname, key string) (string, error) {
	if kvsname == c.kvsname {
		if value, found := c.cache.get(key); found {
			return value, nil
		}
	}
	r, err := ask(ctx, c.server, wire.Line(nil, "get").Text("kvsname", kvsname).Text("key", key).End(), "get_result")
	err = missingSpace(err, kvsname)
	if isMiss(err) {
		return "", ErrNotFound
	}
	if err != nil {
		return "", err
	}
	return c.dialect.freeText(r, "value")
}

// missingSpace rewords err if it says that there is no such space.
func missingSpace(err error, kvsname string) error {
	if refusedFor(err, "kvs_not_found", "kvs_"+kvsname+"_not_found") {
		return fmt.Errorf("space %q: %w", kvsname, ErrNotFound)
	}
	return err
}
