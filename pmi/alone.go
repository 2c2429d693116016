package pmi

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"

	"github.com/muster/muster/kvs"
	"github.com/muster/muster/wire"
)

// An aloneServer answers as Muster would, inside a process that has no server. So a Client has one way to do each thing.
type aloneServer struct {
	mu      sync.Mutex
	store   *kvs.Store
	created int
	ports   map[string]string
}

const aloneGroupSpace = "alone"

var errAlone = fmt.Errorf("%w: this process runs alone; start it with mpiexec", errors.ErrUnsupported)

func newAloneServer() *aloneServer {
	s := &aloneServer{store: kvs.NewStore(math.MaxInt), ports: map[string]string{}}
	_, _ = s.store.Create(aloneGroupSpace) // It cannot fail: the store is empty and has no limit.
	return s
}

func (*aloneServer) post(context.Context, []byte) error { return errAlone }

func (s *aloneServer) release(context.Context) { s.store, s.ports = nil, nil }

func (s *aloneServer) exchange(ctx context.Context, request []byte, replyCmd string) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	m, _, err := new(wire.Decoder).Decode(request)
	if err != nil {
		return reply{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	fields, err := s.answer(m)
	return reply{replyCmd, fields}, err
}

func (s *aloneServer) answer(m *wire.Message) ([]field, error) {
	switch string(m.Cmd) {
	case "init":
		return []field{{"muster", "1"}}, nil
	case "get_appnum":
		return []field{{"appnum", "0"}}, nil
	case "get_my_kvsname":
		return []field{{"kvsname", aloneGroupSpace}}, nil
	case "get_universe_size":
		return []field{{"size", "1"}}, nil
	case "barrier_in", "finalize":
		return nil, nil
	case "create_kvs":
		s.created++
		name := aloneGroupSpace + "-" + strconv.Itoa(s.created)
		_, err := s.store.Create(name)
		return []field{{"kvsname", name}}, err
	case "put", "get", "getbyidx", "destroy_kvs":
		return s.answerAboutSpace(m)
	case "publish_name", "lookup_name", "unpublish_name":
		return s.answerAboutService(m)
	}
	return nil, errAlone
}

func (s *aloneServer) answerAboutSpace(m *wire.Message) ([]field, error) {
	name, _ := m.Get("kvsname")
	key, _ := m.Get("key")
	space := s.store.Space(string(name))
	if space == nil {
		return nil, refusal("kvs_not_found")
	}
	switch string(m.Cmd) {
	case "put":
		value, _ := m.Get("value")
		return nil, space.Put(key, value)
	case "get":
		if value, found := space.Get(key); found {
			return []field{{"value", value}}, nil
		}
		return nil, refusal("key_not_found")
	case "getbyidx":
		index, _ := m.Int("idx")
		if pair, found := space.At(index); found {
			return []field{{"key", pair.Key}, {"val", pair.Value}}, nil
		}
		return nil, refusal("no_more_keyvals")
	}
	if string(name) == aloneGroupSpace {
		return nil, errors.New("a group's own space cannot be destroyed")
	}
	s.store.Destroy(string(name))
	return nil, nil
}

func (s *aloneServer) answerAboutService(m *wire.Message) ([]field, error) {
	service, _ := m.Get("service")
	port, published := s.ports[string(service)]
	switch cmd := string(m.Cmd); {
	case cmd == "publish_name" && published:
		return nil, refusal("key_already_present")
	case cmd == "publish_name":
		given, _ := m.Get("port")
		s.ports[string(service)] = string(given)
	case !published:
		return nil, refusal("service_not_found")
	case cmd == "unpublish_name":
		delete(s.ports, string(service))
	}
	return []field{{"port", port}}, nil
}
