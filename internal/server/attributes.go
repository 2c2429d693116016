package server

import (
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// attributeSuffix names a group's node attributes in the node's store, where ranks reach only their group's own space.
const attributeSuffix = " attributes"

// attributes are the keys that a group's ranks on one node share at once, and can wait for.
type attributes struct {
	space   *kvs.Space
	waiting map[string][]pending
	live    int // ranks
	stuck   int // ranks that wait, and can do nothing else meanwhile
}

func (a *attributes) put(key, value []byte) (failure string) {
	if failure = msg.PutFailure(a.space.Put(key, value)); failure == "" {
		a.release(string(key), msg.Answer{Pair: kvs.Pair{Value: string(value)}})
	}
	return failure
}

func (a *attributes) get(s *Session, key []byte, wait bool, reply reply) {
	if value, found := a.space.Get(key); found {
		reply(msg.Answer{Pair: kvs.Pair{Value: value}})
	} else if !wait || len(key) > maxAwaitedKey {
		reply(msg.Answer{Failure: msg.NoKey})
	} else if p, ok := s.postpone(reply); ok {
		a.waiting[string(key)] = append(a.waiting[string(key)], p)
		if !p.tagged {
			a.stuck++
		}
		a.releaseIfHopeless()
	}
}

// maxAwaitedKey is the longest key that can ever be put.
const maxAwaitedKey = 1 << 10

func (a *attributes) release(key string, answer msg.Answer) {
	for _, p := range a.waiting[key] {
		if !p.tagged {
			a.stuck--
		}
		p.finish(answer)
	}
	delete(a.waiting, key)
}

// releaseIfHopeless ends every wait when no rank is left that could put anything.
func (a *attributes) releaseIfHopeless() {
	if a.stuck >= a.live {
		for key := range a.waiting {
			a.release(key, msg.Answer{Failure: msg.NoKey})
		}
	}
}

func (a *attributes) withdraw(s *Session) {
	if !s.blocked && s.tagged == 0 {
		return
	}
	for key, waiters := range a.waiting {
		a.waiting[key] = slices.DeleteFunc(waiters, func(p pending) bool {
			if p.session == s && !p.tagged {
				a.stuck--
			}
			return p.session == s
		})
		if len(a.waiting[key]) == 0 {
			delete(a.waiting, key)
		}
	}
}

// Ended says that a rank has exited, and that its session is closed.
func (s *Server) Ended(proc msg.Proc) {
	if g := s.groups[proc.Group]; g != nil {
		g.attributes.live--
		g.attributes.releaseIfHopeless()
	}
}
