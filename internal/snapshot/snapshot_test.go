package snapshot_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/snapshot"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/kvs"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

func TestTheLayoutIsTheDocumentedOne(t *testing.T) {
	const empty = "\x00\x00\x00\x00\x00\x00\x00\x00"
	// The FNV-1a hash of "a" is 0xe40c292c.
	want := "MUSTERKV\x01\x00\x00\x00\x04\x00\x00\x00" + "\x2c\x29\x0c\xe4\x30\x00\x00\x00" + empty + empty + empty +
		"\x01\x00\x00\x00\x02\x00\x00\x00abc"
	if got := snapshot.Encode([]kvs.Pair{{Key: "a", Value: "bc"}}); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := snapshot.Open([]byte(strings.Replace(want, "\x01", "\x02", 1))); err == nil {
		t.Error("a later version was opened")
	}
}

func TestTheNewestSegmentThatHasAKeyHasItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stack snapshot.Stack
		var segments []snapshot.Segment
		model := map[string]string{}
		for fence := range rapid.IntRange(1, 12).Draw(t, "fences") {
			var changes []kvs.Pair
			for _, key := range rapid.SliceOfDistinct(rapid.StringMatching(`[a-d]{0,3}`), rapid.ID).Draw(t, "keys") {
				model[key] = strings.Repeat(fmt.Sprint(fence), rapid.SampledFrom([]int{0, 1, 3000}).Draw(t, "length"))
				changes = append(changes, kvs.Pair{Key: key, Value: model[key]})
			}
			kept, top := stack.Push(changes)
			segment, err := snapshot.Open(snapshot.Encode(top))
			if err != nil {
				t.Fatal(err)
			}
			if _, found := segment.Get("absent"); found {
				t.Fatal("found a key that was never put")
			}
			segments = append(segments[:kept], segment)
		}
		for key, want := range model {
			got := "not found"
			for _, segment := range segments {
				if value, found := segment.Get(key); found {
					got = string(value)
				}
			}
			if got != want {
				t.Fatalf("%q is %.20q, want %.20q", key, got, want)
			}
		}
	})
}

func TestManySmallFencesStayCheap(t *testing.T) {
	const fences = 20_000
	var stack snapshot.Stack
	written, deepest := 0, 0
	for fence := range fences {
		kept, top := stack.Push([]kvs.Pair{{Key: fmt.Sprint(fence), Value: strings.Repeat("v", 1000)}})
		written += len(top)
		deepest = max(deepest, kept+1)
	}
	if written > 15*fences || deepest > 15 { // 2^15 is more than the fences
		t.Errorf("%d pairs were written, in up to %d segments", written, deepest)
	}
}
