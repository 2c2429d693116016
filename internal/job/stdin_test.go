package job

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/msg"
)

func TestStdinIsReadWhenAllNodesHaveTakenTheLastPieceAndAReaderIsLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := new(step)
		nodes := threeNodes(s)
		relay := &stdinRelay{step: s, nodes: nodes}
		targets := rapid.IntRange(1, 3).Draw(t, "targets")
		isReading, owing, hasReader := false, 0, true

		relay.begin(nodes.all[:targets])
		t.Repeat(map[string]func(*rapid.T){
			"read": func(t *rapid.T) {
				if !isReading {
					t.Skip("no piece has been asked for")
				}
				relay.pass(msg.Input{Data: []byte("piece")})
				isReading, owing, hasReader = false, targets, false
				if got, want := orderedNodes(s), []int{0, 1, 2}[:targets]; !slices.Equal(got, want) {
					t.Fatalf("the piece went to nodes %v, want %v", got, want)
				}
			},
			"take": func(t *rapid.T) {
				if owing == 0 {
					t.Skip("no piece is on its way")
				}
				readers := rapid.IntRange(0, 2).Draw(t, "readers")
				owing--
				relay.taken(nodes.all[owing], msg.InputTaken{Readers: readers})
				hasReader = hasReader || readers > 0
			},
			"restart a reader": func(*rapid.T) {
				relay.addReader(&rank{share: &share{node: nodes.all[0]}})
				hasReader = true
			},
			"": func(t *rapid.T) {
				want := !isReading && owing == 0 && hasReader
				if s.effects.ReadStdin != want {
					t.Fatalf("ReadStdin is %v, with a read under way %v, %d nodes owing, and a reader %v", !want, isReading, owing, hasReader)
				}
				isReading = isReading || want
				s.begin(s.now)
			},
		})
	})
}

func TestTheWindowOfStdinIsEarnedByReading(t *testing.T) {
	const size = 64 << 10
	for _, c := range []struct{ read, left, want int }{
		{read: 0, left: 99, want: 1},
		{read: 8*size - 1, left: 99, want: 1},
		{read: 8 * size, left: 99, want: 2},
		{read: 40 * size, left: 99, want: 10},
		{read: 40 * size, left: 2, want: 3}, // The third is the end.
		{read: 1 << 40, left: 99, want: 16},
	} {
		s := new(step)
		nodes := threeNodes(s)
		relay := &stdinRelay{step: s, nodes: nodes}
		relay.begin(nodes.all[:2])
		relay.passRead(Read{Data: []byte("first"), Limit: size})
		s.begin(s.now)
		for _, n := range nodes.all[:2] {
			relay.taken(n, msg.InputTaken{Readers: 1, Read: c.read})
		}
		passed := 0
		for ; s.effects.ReadStdin && passed < 99; passed++ {
			s.begin(s.now)
			relay.passRead(Read{Data: make([]byte, min(1, c.left-passed)), Limit: size})
			relay.taken(nodes.all[0], msg.InputTaken{Readers: 1}) // The slower node counts.
		}
		if passed != c.want {
			t.Errorf("after %d bytes, %d pieces are on their way, want %d", c.read, passed, c.want)
		}
	}
}
