package pmi

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/muster/muster/wire"
)

// Put stores a pair in the group's own space. This rank can get it at once, and the others after a [Client.Barrier].
//
// Under Muster a second put of a key replaces the first. Put each key once if the program must run under other servers.
func (c *Client) Put(ctx context.Context, key, value string) error {
	return c.GroupSpace().Put(ctx, key, value)
}

// Get returns the value of a key in the group's own space. It does not wait for a key to appear, but fails with
// [ErrNotFound].
func (c *Client) Get(ctx context.Context, key string) (string, error) {
	return c.GroupSpace().Get(ctx, key)
}

func (c *Client) put(ctx context.Context, kvsname, key, value string) error {
	request := wire.Line(nil, "put").Text("kvsname", kvsname).Text("key", key).Text("value", value).End()
	_, err := ask(ctx, c.server, request, "put_result")
	return missingSpace(err, kvsname)
}

func (c *Client) get(ctx context.Context, kvsname, key string) (string, error) {
	r, err := ask(ctx, c.server, wire.Line(nil, "get").Text("kvsname", kvsname).Text("key", key).End(), "get_result")
	if err = missingSpace(err, kvsname); isMiss(err) {
		return "", ErrNotFound
	} else if err != nil {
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

// unfencedPuts holds this rank's puts until a barrier has covered them. Before that, Hydras older than 5 hide a put
// even from its writer.
type unfencedPuts struct {
	mu     sync.Mutex
	count  int
	values map[string]numberedValue
}

type numberedValue struct {
	value  string
	number int
}

func (u *unfencedPuts) add(key, value string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.values == nil {
		u.values = map[string]numberedValue{}
	}
	u.count++
	u.values[key] = numberedValue{value, u.count}
}

func (u *unfencedPuts) get(key string) (value string, found bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	v, found := u.values[key]
	return v.value, found
}

// mark stands for the puts so far. Another goroutine may add more before the barrier has returned.
func (u *unfencedPuts) mark() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.count
}

func (u *unfencedPuts) forget(mark int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.values, func(_ string, v numberedValue) bool { return v.number <= mark })
}
