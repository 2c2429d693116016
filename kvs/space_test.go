package kvs_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/kvs"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

type fataler interface {
	Fatal(args ...any)
}

func must(t fataler, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func newSpace(t fataler, store *kvs.Store) *kvs.Space {
	space, err := store.Create("s")
	must(t, err)
	return space
}

func contents(space *kvs.Space) (pairs []kvs.Pair) {
	for i := 0; ; i++ {
		pair, found := space.At(i)
		if !found {
			return pairs
		}
		pairs = append(pairs, pair)
	}
}

var (
	keys   = rapid.StringMatching(`[a-c]{0,2}`)
	values = rapid.StringN(0, 4, -1)
)

func TestASpaceActsLikeAMapAndALog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store := kvs.NewStore(1 << 20)
		space, model := newSpace(t, store), map[string]string{}
		var mark kvs.Version
		var written []string // since the mark
		forget := func(key string) { written = slices.DeleteFunc(written, func(k string) bool { return k == key }) }
		pairsOf := func(keys []string) (pairs []kvs.Pair) {
			for _, key := range keys {
				pairs = append(pairs, kvs.Pair{Key: key, Value: model[key]})
			}
			return pairs
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				key, value := keys.Draw(t, "key"), values.Draw(t, "value")
				must(t, space.Put([]byte(key), []byte(value)))
				forget(key)
				model[key] = value
				written = append(written, key)
			},
			"delete": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				if _, had := model[key]; space.Delete([]byte(key)) != had {
					t.Fatalf("Delete(%q) does not say %v", key, had)
				}
				delete(model, key)
				forget(key)
			},
			"mark": func(*rapid.T) {
				mark = space.Version()
				written = nil
			},
			"list": func(t *rapid.T) {
				if diff := cmp.Diff(pairsOf(slices.Sorted(maps.Keys(model))), contents(space)); diff != "" {
					t.Fatal(diff)
				}
			},
			"": func(t *rapid.T) {
				if diff := cmp.Diff(pairsOf(written), space.Since(mark), cmpopts.EquateEmpty()); diff != "" {
					t.Fatal(diff)
				}
				size := 128 + len("s")
				for key, want := range model {
					if got, _ := space.Get([]byte(key)); got != want {
						t.Fatalf("%q is %q, want %q", key, got, want)
					}
					size += 128 + len(key) + len(want)
				}
				if space.Len() != len(model) || store.Size() != size {
					t.Fatalf("%d keys in %d bytes, want %d in %d", space.Len(), store.Size(), len(model), size)
				}
			},
		})
	})
}

// A replica is a copy of a space, with the messages that are on their way between it and the original.
type replica struct {
	space          *kvs.Space
	reported, seen kvs.Version
	sent           kvs.Version
	down           []func()
}

func (r *replica) report(t fataler, original *kvs.Space) {
	for _, pair := range r.space.Since(r.reported) {
		must(t, original.Set(pair))
	}
	r.reported, r.seen = r.space.Version(), r.space.Version()
}

func (r *replica) answer(original *kvs.Space) {
	changes, seen := original.Since(r.sent), r.seen
	r.sent = original.Version()
	r.down = append(r.down, func() { r.space.Merge(changes, seen) })
}

func (r *replica) deliver() {
	for _, merge := range r.down {
		merge()
	}
	r.down = nil
}

func TestCopiesAgreeHoweverTheirMessagesCross(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := newSpace(t, kvs.NewStore(1<<20))
		replicas := []*replica{{space: newSpace(t, kvs.NewStore(1<<20))}, {space: newSpace(t, kvs.NewStore(1<<20))}}
		pick := func(t *rapid.T) *replica { return replicas[rapid.IntRange(0, 1).Draw(t, "replica")] }
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				r, key, value := pick(t), []byte(keys.Draw(t, "key")), values.Draw(t, "value")
				must(t, r.space.Put(key, []byte(value)))
				r.deliver()
				if got, _ := r.space.Get(key); got != value {
					t.Fatalf("an older change turned the writer's %q into %q", value, got)
				}
			},
			"report":  func(t *rapid.T) { pick(t).report(t, original) },
			"answer":  func(t *rapid.T) { pick(t).answer(original) },
			"deliver": func(t *rapid.T) { pick(t).deliver() },
		})
		for _, r := range replicas {
			r.report(t, original)
		}
		for _, r := range replicas {
			r.answer(original)
			r.deliver()
			if diff := cmp.Diff(contents(original), contents(r.space)); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func TestLimits(t *testing.T) {
	text := func(n int) []byte { return []byte(strings.Repeat("x", n)) }
	store := kvs.NewStore(100 << 10)
	space := newSpace(t, store)
	for _, c := range []struct {
		key, value int
		want       error
	}{
		{1025, 1, kvs.ErrKeyTooLong},
		{1, 65537, kvs.ErrValueTooLong},
		{1024, 65536, nil},
		{2, 65536, kvs.ErrFull},
		{1024, 1, nil}, // shrinking a value makes room
		{2, 65536, nil},
	} {
		if err := space.Put(text(c.key), text(c.value)); !errors.Is(err, c.want) {
			t.Errorf("a key of %d bytes with a value of %d: %v, want %v", c.key, c.value, err, c.want)
		}
	}
	if _, err := store.Create("s"); !errors.Is(err, kvs.ErrExists) {
		t.Errorf("a second space of one name: %v", err)
	}
	if _, err := store.Create(string(text(50 << 10))); !errors.Is(err, kvs.ErrFull) {
		t.Errorf("a space that does not fit: %v", err)
	}
	if !store.Destroy("s") || store.Destroy("s") || store.Space("s") != nil || store.Size() != 0 {
		t.Errorf("the destroyed space has left %d bytes", store.Size())
	}
}

func BenchmarkAt(b *testing.B) {
	for _, size := range []int{1e4, 1e5, 1e6} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			space := newSpace(b, kvs.NewStore(1<<30))
			for i := range size {
				must(b, space.Set(kvs.Pair{Key: fmt.Sprint(i)}))
			}
			space.At(0)
			for i := 0; b.Loop(); i++ {
				space.At(i % size)
			}
		})
	}
}

func TestALargeSpaceKeepsItsKeysThroughDeletions(t *testing.T) {
	const count = 5000
	space, want := newSpace(t, kvs.NewStore(1<<30)), map[string]string{}
	random := rand.New(rand.NewPCG(1, 2))
	for turn := range 10 * count {
		key := fmt.Sprintf("rank-%d-of-a-long-name-%d", random.IntN(2), random.IntN(count))
		value, wasThere := want[key]
		if got, found := space.Get([]byte(key)); got != value || found != wasThere {
			t.Fatalf("%s is %q, want %q", key, got, value)
		}
		if random.IntN(3) == 0 {
			space.Delete([]byte(key))
			delete(want, key)
		} else {
			want[key] = strconv.Itoa(turn)
			must(t, space.Put([]byte(key), []byte(want[key])))
		}
	}
	for index, key := range slices.Sorted(maps.Keys(want)) {
		if got, _ := space.At(index); got != (kvs.Pair{Key: key, Value: want[key]}) {
			t.Fatalf("pair %d is %v, want %s", index, got, key)
		}
	}
	deleted := 0
	for pair := range space.All() {
		space.Delete([]byte(pair.Key))
		deleted++
	}
	if deleted != len(want) || space.Len() != 0 {
		t.Errorf("All has yielded %d of %d pairs, and %d are left", deleted, len(want), space.Len())
	}
}

func TestAMergeDoesNotAllocateForEachKey(t *testing.T) {
	pairs := make([]kvs.Pair, 20_000)
	for i := range pairs {
		pairs[i].Key = strconv.Itoa(i)
	}
	if count := testing.AllocsPerRun(1, func() { newSpace(t, kvs.NewStore(1<<30)).Merge(pairs, 0) }); count > 100 {
		t.Errorf("%d keys take %v allocations", len(pairs), count)
	}
}
