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
				relay.taken(msg.InputTaken{Readers: readers})
				owing--
				hasReader = hasReader || readers > 0
			},
			"restart a reader": func(*rapid.T) {
				relay.addReader()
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
