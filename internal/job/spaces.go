package job

import (
	"fmt"
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// spaces holds the job's copy of each group's key-value space, and the spaces that ranks have created.
type spaces struct {
	prefix    string // of all their names
	store     *kvs.Store
	created   map[string]bool // those that a rank may destroy
	creations int
}

func newSpaces(prefix string, budget *kvs.Store) *spaces {
	return &spaces{prefix: prefix, store: budget.Sibling(), created: map[string]bool{}}
}

// createForGroup makes the space of the group with that index.
func (s *spaces) createForGroup(index int, preput []kvs.Pair) (name string, space *kvs.Space, err error) {
	name = s.prefix + "_" + strconv.Itoa(index)
	space, err = s.store.Create(name)
	if err != nil {
		return "", nil, fmt.Errorf("cannot make a key-value space: %w", err)
	}
	for _, pair := range preput {
		if err := space.Set(pair); err != nil {
			s.store.Destroy(name)
			return "", nil, fmt.Errorf("cannot preput: %w", err)
		}
	}
	return name, space, nil
}

// serve answers a request for a space other than the rank's own.
func (s *spaces) serve(request msg.Request) msg.Answer {
	answer := msg.Answer{Proc: request.Proc, ID: request.ID}
	if request.Op == msg.OpCreateSpace {
		answer.Value, answer.Failure = s.create()
	} else if space := s.store.Space(request.Space); space == nil {
		answer.Failure = msg.NoSpace
	} else {
		answer.Pair, answer.Failure = s.use(space, request)
	}
	return answer
}

func (s *spaces) create() (name, failure string) {
	s.creations++
	name = s.prefix + "_c" + strconv.Itoa(s.creations)
	if _, err := s.store.Create(name); err != nil {
		return "", msg.PutFailure(err)
	}
	s.created[name] = true
	return name, ""
}

func (s *spaces) use(space *kvs.Space, request msg.Request) (result kvs.Pair, failure string) {
	switch request.Op {
	case msg.OpPut:
		return result, msg.PutFailure(space.Set(request.Pair))
	case msg.OpGet:
		if value, found := space.Get([]byte(request.Key)); found {
			return kvs.Pair{Value: value}, ""
		}
		return result, msg.NoKey
	case msg.OpGetByIndex:
		if pair, found := space.At(request.Position); found {
			return pair, ""
		}
		return result, msg.NoMoreKeys
	case msg.OpDestroySpace:
		if !s.created[request.Space] {
			return result, msg.SpaceInUse
		}
		delete(s.created, request.Space)
		s.store.Destroy(request.Space)
	}
	return result, ""
}
