// Package anymsg turns a fuzzer's bytes into messages of any kind and content, for the targets that play a peer.
//
// The encoding of a link would not do: few changes to it give a message at all. Here every byte is a choice that counts.
package anymsg

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/msg"
)

// Most values are few and small, so that messages often speak of the same job, rank or barrier.
var (
	numbers = []int64{0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 3, -1, 100, math.MaxInt64, math.MinInt64}
	texts   = []string{"", "", "", "a", "a", "b", "pmix a", "../a", "\x1b[2J\n\x00\xff", strings.Repeat("long", 300)}
)

// AddSeeds gives a target scripts that are the same each time.
func AddSeeds(f *testing.F, count int) {
	random := rand.NewChaCha8([32]byte{})
	for range count {
		script := make([]byte, 256)
		_, _ = random.Read(script) // it never fails
		f.Add(script)
	}
}

// A Script is the bytes that are left. Past their end, every choice is the first.
type Script []byte

// Choose returns a number from 0 up to count.
func (s *Script) Choose(count int) (choice int) {
	if len(*s) > 0 {
		choice, *s = int((*s)[0])%count, (*s)[1:]
	}
	return choice
}

// Next returns one of the orders and reports that are a T.
func Next[T any](s *Script) T {
	kinds := slices.DeleteFunc(msg.Messages(), func(kind any) bool {
		_, is := kind.(T)
		return !is
	})
	return OneOf(s, kinds).(T)
}

// OneOf returns a message that has the type of one of the examples.
func OneOf(s *Script, examples []any) any {
	return s.another(reflect.TypeOf(examples[s.Choose(len(examples))])).Interface()
}

func (s *Script) fill(v reflect.Value) {
	switch {
	case v.CanInt():
		v.SetInt(numbers[s.Choose(len(numbers))])
	case v.Kind() == reflect.Uint8: // one of some constants, or a byte
		v.SetUint(uint64(s.Choose(16)))
	case v.CanUint():
		v.SetUint(uint64(numbers[s.Choose(len(numbers))]))
	case v.Kind() == reflect.Bool:
		v.SetBool(s.Choose(2) == 1)
	case v.Kind() == reflect.String:
		v.SetString(texts[s.Choose(len(texts))])
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			s.fill(field)
		}
	case s.Choose(2) == 0: // nil
	case v.Kind() == reflect.Pointer:
		v.Set(s.another(v.Type().Elem()).Addr())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		for range s.Choose(3) {
			v.Set(reflect.Append(v, s.another(v.Type().Elem())))
		}
	default:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(s.another(v.Type().Key()), s.another(v.Type().Elem()))
	}
}

func (s *Script) another(kind reflect.Type) reflect.Value {
	v := reflect.New(kind).Elem()
	s.fill(v)
	return v
}
