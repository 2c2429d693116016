package pmi

import (
	"cmp"
	"context"
	"strings"

	"github.com/muster/muster/wire"
)

// A Space is a named set of keys and values at the server. Each group has one, and ranks can create more, which any
// rank of the job can open by name.
//
// Servers other than Muster allow only Put and Get, and only on the group's own space.
type Space struct {
	client *Client
	name   string
}

// GroupSpace returns the group's own space, which [Client.Put] and [Client.Get] use.
func (c *Client) GroupSpace() *Space { return c.OpenSpace(c.kvsname) }

// OpenSpace returns the space of that name. It asks the server nothing: if there is no such space, the Space's methods
// fail with [ErrNotFound].
func (c *Client) OpenSpace(name string) *Space { return &Space{c, name} }

// CreateSpace makes an empty space, with a name that the server chooses.
func (c *Client) CreateSpace(ctx context.Context) (*Space, error) {
	var space *Space
	err := c.runCall(ctx, func(ctx context.Context) error {
		if err := c.dialect.requireSpaces(); err != nil {
			return err
		}
		r, err := ask(ctx, c.server, wire.Line(nil, "create_kvs").End(), "newkvs")
		if err != nil {
			return err
		}
		name, err := r.text("kvsname")
		if err == nil {
			space = c.OpenSpace(name)
		}
		return err
	})
	return space, wrap(err, "create a space")
}

// Name returns the name by which other ranks can open s.
func (s *Space) Name() string { return s.name }

// Put stores a pair in this space, as [Client.Put] does. Only puts into the group's own space are held.
func (s *Space) Put(ctx context.Context, key, value string) error {
	c := s.client
	err := c.runCall(ctx, func(ctx context.Context) error {
		if err := cmp.Or(s.checkName(), c.dialect.checkPair(key, value)); err != nil {
			return err
		}
		if c.cache.isOpen() && s.name == c.kvsname {
			return c.cache.put(ctx, key, value)
		}
		if c.dialect.muster {
			return c.put(ctx, s.name, key, value)
		}
		if err := c.ownPuts.propose(key, value); err != nil {
			return err
		}
		err := c.put(ctx, s.name, key, value)
		if err == nil {
			c.ownPuts.accept(key)
		}
		return err
	})
	return wrap(err, "put %.80q", key)
}

// Get returns the value of a key in this space, as [Client.Get] does. Only the group's own space has a snapshot.
func (s *Space) Get(ctx context.Context, key string) (string, error) {
	c := s.client
	value, cached := s.getCached(ctx, key)
	if cached {
		return value, nil
	}
	err := c.runCall(ctx, func(ctx context.Context) (err error) {
		if err := cmp.Or(s.checkName(), c.dialect.checkKey(key)); err != nil {
			return err
		}
		var found bool
		value, found = c.ownPuts.uncovered(key)
		if !found {
			value, err = c.get(ctx, s.name, key)
		}
		return err
	})
	return value, wrap(err, "get %.80q", key)
}

// getCached is the fast path of Get. It avoids the contexts that runCall makes, which cost several times as much as the
// look-up. It reports any error as a miss, and the slow path then finds the error again.
func (s *Space) getCached(ctx context.Context, key string) (value string, found bool) {
	c := s.client
	if s.name != c.kvsname || c.dialect.checkKey(key) != nil {
		return "", false
	}
	c.mu.Lock()
	err := c.beginCall(ctx)
	c.mu.Unlock()
	if err != nil {
		return "", false
	}
	defer c.calls.Done()
	return c.cache.get(key)
}

// Walk calls visit for each pair, in the byte order of the keys. If visit returns an error, Walk stops and returns it.
// visit may use the Client. A key that is added meanwhile may be left out, but none comes twice.
func (s *Space) Walk(ctx context.Context, visit func(key, value string) error) error {
	last := ""
	for index := 0; ; index++ {
		key, value, err := s.at(ctx, index)
		if refusedFor(err, "no_more_keyvals") {
			return nil
		}
		if err != nil {
			return wrap(err, "walk a space")
		}
		if key <= last || strings.HasPrefix(key, gatherPrefix) { // A new key moves those after it up by one.
			continue
		}
		last = key
		if err := visit(key, value); err != nil {
			return err
		}
	}
}

func (s *Space) at(ctx context.Context, index int) (key, value string, err error) {
	r, err := s.callMuster(ctx, wire.Line(nil, "getbyidx").Text("kvsname", s.name).Int("idx", index).End(), "getbyidx_results")
	if err != nil {
		return "", "", err
	}
	key, keyErr := r.text("key")
	value, valueErr := r.text("val")
	return key, value, cmp.Or(keyErr, valueErr)
}

// Destroy removes a space that [Client.CreateSpace] made, for all ranks.
func (s *Space) Destroy(ctx context.Context) error {
	_, err := s.callMuster(ctx, wire.Line(nil, "destroy_kvs").Text("kvsname", s.name).End(), "kvs_destroyed")
	return wrap(err, "destroy a space")
}

// callMuster makes a request that only Muster serves.
func (s *Space) callMuster(ctx context.Context, request []byte, replyCmd string) (r reply, err error) {
	err = s.client.runCall(ctx, func(ctx context.Context) error {
		if err := cmp.Or(s.client.dialect.requireSpaces(), s.checkName()); err != nil {
			return err
		}
		r, err = s.client.askAfterPuts(ctx, request, replyCmd)
		return missingSpace(err, s.name)
	})
	return r, err
}

func (s *Space) checkName() error {
	const maxName = 255
	if s.name == s.client.kvsname {
		return nil
	}
	return cmp.Or(s.client.dialect.requireSpaces(), checkWord("space's name", s.name, maxName, " "))
}
