package resident

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/kvs"
)

// spaces are the scripts' spaces. One exists only while it has a key.
type spaces struct {
	store    *kvs.Store
	maxBytes int
	awaited  map[spaceKey]waiters
}

type spaceKey struct{ space, key string }

func newSpaces(store *kvs.Store, maxBytes int) *spaces {
	return &spaces{store: store, maxBytes: maxBytes, awaited: map[spaceKey]waiters{}}
}

func storeIsFull(maxBytes int) string {
	return fmt.Sprintf("the server is at its limit of %d stored bytes (-max-bytes)", maxBytes)
}

func (s *spaces) put(c *client, request Put) {
	if c.refuseLong("the space's name", request.Space) {
		return
	}
	err := setPair(s.store, request.Space, kvs.Pair{Key: request.Key, Value: request.Value})
	switch {
	case errors.Is(err, kvs.ErrFull):
		c.refuse(storeIsFull(s.maxBytes))
	case err != nil:
		c.refuse(err.Error())
	default:
		s.awaited[spaceKey{request.Space, request.Key}].release(Result{Value: request.Value})
		c.reply(Result{})
	}
}

func (s *spaces) get(c *client, request Get) {
	if c.refuseLong("the space's name", request.Space) || c.refuseLong("the key", request.Key) {
		return
	}
	value, found := getValue(s.store, request.Space, request.Key)
	if found || !request.Wait {
		c.reply(Result{Value: value, Missing: !found})
		return
	}
	wanted := spaceKey{request.Space, request.Key}
	if s.awaited[wanted] == nil {
		s.awaited[wanted] = waiters{}
	}
	s.awaited[wanted].add(c, func() { delete(s.awaited, wanted) })
}

func (s *spaces) delete(request Delete) {
	if request.Whole {
		s.store.Destroy(request.Space)
	} else {
		deleteKey(s.store, request.Space, request.Key)
	}
}

func (s *spaces) list(name string) (listing Listing) {
	if name == "" {
		return Listing{Keys: s.store.Names()}
	}
	for _, pair := range sortedPairs(s.store, name) {
		listing.Keys = append(listing.Keys, pair.Key)
		listing.Values = append(listing.Values, pair.Value)
	}
	return listing
}

func (s *spaces) status() ([]SpaceStatus, []GetStatus) {
	all, gets := []SpaceStatus{}, []GetStatus{}
	for _, name := range s.store.Names() {
		all = append(all, SpaceStatus{Name: name, Keys: s.store.Space(name).Len()})
	}
	for wanted, waiting := range s.awaited {
		gets = append(gets, GetStatus{Space: wanted.space, Key: wanted.key, Waiting: waiting.addresses()})
	}
	slices.SortFunc(gets, func(a, b GetStatus) int { return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Key, b.Key)) })
	return all, gets
}

// setPair makes the space if need be.
func setPair(store *kvs.Store, name string, pair kvs.Pair) (err error) {
	space := store.Space(name)
	if space == nil {
		space, err = store.Create(name)
		if err != nil {
			return err
		}
	}
	err = space.Set(pair)
	if space.Len() == 0 {
		store.Destroy(name)
	}
	return err
}

func getValue(store *kvs.Store, name, key string) (value string, found bool) {
	if space := store.Space(name); space != nil {
		return space.Get([]byte(key))
	}
	return "", false
}

// deleteKey removes the space with its last key.
func deleteKey(store *kvs.Store, name, key string) {
	space := store.Space(name)
	if space == nil {
		return
	}
	space.Delete([]byte(key))
	if space.Len() == 0 {
		store.Destroy(name)
	}
}

func sortedPairs(store *kvs.Store, name string) []kvs.Pair {
	space := store.Space(name)
	if space == nil {
		return nil
	}
	return slices.SortedFunc(space.All(), func(a, b kvs.Pair) int { return cmp.Compare(a.Key, b.Key) })
}
