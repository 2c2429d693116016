package bench

import (
	"fmt"
	"strconv"
	"testing"
)

// BenchmarkGrowth gives Muster some work, and ten times as much.
func BenchmarkGrowth(b *testing.B) {
	t := table{{"Ten times the", "From", "Time", "Ten times", "Factor", "Memory", "Ten times", "Factor"}}
	for _, g := range []struct {
		name         string
		ranks, count int
		mode         string
	}{
		{"ranks", 200, 1, "barrier"},
		{"keys", 1, 100_000, "keys"},
		{"keys-by-index", 1, 100_000, "index"},
		{"spawns", 1, 100, "spawn"},
		{"barriers", 8, 1_000, "barrier"},
		{"lines", 8, 100_000, "lines"},
	} {
		b.Run(g.name, func(b *testing.B) {
			enter := func(ranks, count int) entrant {
				return entrant{ours(b).words(ranks, 0), []string{load(b), g.mode, strconv.Itoa(count)}, ranks}
			}
			more, from := enter(g.ranks, 10*g.count), fmt.Sprintf("%d × %d", g.ranks, g.count)
			if g.name == "ranks" {
				more, from = enter(10*g.ranks, g.count), strconv.Itoa(g.ranks)
			}
			results := contest{Entrants: []entrant{enter(g.ranks, g.count), more}, Turns: 3}.holdOn(b, 0)
			small, large := results[0], results[1]
			if failure := small.Failure + large.Failure; failure != "" {
				b.Fatal(failure)
			}
			t.add(g.name, from, small, large, fmt.Sprintf("**%.1f**", ratio(large.median(), small.median())),
				size(small.Memory), size(large.Memory), fmt.Sprintf("**%.1f**", ratio(large.Memory, small.Memory)))
		})
	}
	t.print(b, "growth")
}
