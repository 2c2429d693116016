package bench

import (
	"fmt"
	"slices"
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
			addGrowth(b, &t, g.name, from, 0, enter(g.ranks, g.count), more)
		})
	}
	for _, g := range []struct {
		name, from   string
		count, hosts int
		enter        func(testing.TB, int) entrant
	}{
		{"programs", "100", 100, 0, manyPrograms},
		{"cliques", "16", 16, 0, manyCliques},
		{"stdin", "20 MiB", 20, 1, remoteStdin},
	} {
		b.Run(g.name, func(b *testing.B) {
			addGrowth(b, &t, g.name, g.from, g.hosts, g.enter(b, g.count), g.enter(b, 10*g.count))
		})
	}
	t.print(b, "growth")
}

func addGrowth(b *testing.B, t *table, name, from string, hosts int, less, more entrant) {
	results := contest{Entrants: []entrant{less, more}, Turns: 3}.holdOn(b, hosts)
	small, large := results[0], results[1]
	if failure := small.Failure + large.Failure; failure != "" {
		b.Fatal(failure)
	}
	t.add(name, from, small, large, fmt.Sprintf("**%.1f**", ratio(large.median(), small.median())),
		size(small.Memory), size(large.Memory), fmt.Sprintf("**%.1f**", ratio(large.Memory, small.Memory)))
}

// manyPrograms has programs that share 100 kB of variables, and have one of their own each.
func manyPrograms(t testing.TB, count int) entrant {
	const script = `mpiexec=$1 count=$2; shift 2
		for i in $(seq 1000); do printf -v "V$i" %0100d 0; export "V$i"; done
		for i in $(seq 2 "$count"); do words+=(: -n 1 -env OWN "$i" "$@"); done
		exec "$mpiexec" -n 1 "$@" "${words[@]}"`
	return entrant{[]string{"bash", "-c", script, "bash", ours(t).mpiexec, strconv.Itoa(count)}, []string{load(t), "barrier", "1"}, count}
}

// manyCliques has ranks that each leave a process for their keeper to find and stop.
func manyCliques(t testing.TB, count int) entrant {
	words := append(ours(t).words(count, 0), "-cliques", strconv.Itoa(count), "sh", "-c", `sleep 60 >&- 2>&- & exec "$@"`, "sh")
	return entrant{words, []string{load(t), "barrier", "1"}, count}
}

// remoteStdin has one rank on another host read a pipe.
func remoteStdin(t testing.TB, mebibytes int) entrant {
	feed := []string{"bash", "-c", fmt.Sprintf(`exec "$@" < <(head -c %dM /dev/zero)`, mebibytes), "bash"}
	drop := []string{"sh", "-c", `cat >/dev/null; exec "$@"`, "sh"}
	return entrant{slices.Concat(feed, ours(t).words(1, 1), drop), []string{load(t), "barrier", "1"}, 1}
}
