package pmi_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// Every server must pass the common scenes. The others need Muster's abilities.
var (
	commonScenes = []string{"exchange", "text", "replace", "allgather", "crowd", "cancel", "names"}
	musterScenes = []string{"any-text", "spaces", "again"}
)

func playAll(t *testing.T, l testenv.Launcher, ranks int, names ...string) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) { l.Passes(t, ranks, playing(name)...) })
	}
}

func TestAlone(t *testing.T) {
	playAll(t, nil, 1, commonScenes...)
	playAll(t, nil, 1, musterScenes...)
	playAll(t, nil, 1, "no-spawn")
	testenv.Launcher{}.Passes(t, 1, playing("facts", "0", "1", "(vector,(0,1,1))")...)
}

func TestUnderMuster(t *testing.T) {
	for name, options := range map[string][]string{"fd": nil, "port": {"-pmi-port"}, "cliques": {"-cliques", "2"}} {
		t.Run(name, func(t *testing.T) {
			l := testenv.Muster(t, append(options, "-n", "3")...)
			playAll(t, l, 3, commonScenes...)
			playAll(t, l, 3, musterScenes...)
			playAll(t, l, 3, "bad-spawn", "many-barriers", "conflict", "bulk")
			l.Passes(t, 6, playing("spawn", t.TempDir(), "two words", "", `a\b=endcmd`)...)
		})
	}
}

func TestSnapshotOfARealJob(t *testing.T) {
	playAll(t, testenv.Muster(t, "-n", "3"), 3, "read-only", "no-descriptors")
}

func TestOnlyMissesReachTheServer(t *testing.T) {
	for _, c := range []struct {
		scene   string
		options []string
		gets    int
	}{
		{"exchange", nil, 3}, // Each rank asks for the absent key.
		{"exchange", []string{"-cliques", "2"}, 3},
		{"exchange", []string{"-pmi-port"}, 3 + 3*3},
		{"allgather", nil, 3 * 2}, // Each rank looks for the shares of an earlier client.
		{"replace", []string{"-cliques", "2"}, 0},
	} {
		log, status := testenv.Muster(t, append(c.options, "-verbose", "-n", "3")...).Run(t, playing(c.scene)...)
		if gets := strings.Count(log, "cmd=get kvsname"); status != 0 || gets != c.gets {
			t.Errorf("%s %s: got status %d and %d gets, want 0 and %d", c.options, c.scene, status, gets, c.gets)
		}
	}
}

func TestUnderHydra(t *testing.T) {
	l := testenv.Hydra(t, "-n", "3")
	playAll(t, l, 3, commonScenes...)
	playAll(t, l, 3, "no-spaces")
	l.Passes(t, 6, playing("spawn", t.TempDir(), "two words")...)
	t.Run("port", func(t *testing.T) {
		output, status := testenv.Hydra(t, "-pmi-port", "-n", "3").Run(t, playing("exchange")...)
		if strings.Contains(output, "unrecognized argument pmi-port") {
			t.Skip("this Hydra has no -pmi-port")
		}
		if status != 0 || strings.Count(output, "passed\n") != 3 {
			t.Errorf("got status %d and:\n%s", status, output)
		}
	})
}

func TestFactsOfTheJob(t *testing.T) {
	twoPrograms := func(t *testing.T, l testenv.Launcher, nodes string) {
		l = append(l, "-usize", "9", "-n", "2", self(), "as-rank", "facts", "0", "9", nodes, ":", "-n", "1")
		l.Passes(t, 3, playing("facts", "1", "9", nodes)...)
	}
	t.Run("muster", func(t *testing.T) { twoPrograms(t, testenv.Muster(t, "-cliques", "2"), "(vector,(0,2,1),(0,1,1))") })
	t.Run("hydra", func(t *testing.T) { twoPrograms(t, testenv.Hydra(t), "(vector,(0,1,3))") })
}

func TestMapTooLongForMPILibraries(t *testing.T) {
	testenv.Muster(t, "-cliques", "2", "-n", "170").Passes(t, 170, playing("long-map")...)
}

func TestAbort(t *testing.T) {
	aborts := func(t *testing.T, l testenv.Launcher, code string, want int) {
		output, status := l.Run(t, playing("abort", code)...)
		if status != want || strings.Count(output, "out of cheese") != 1 || strings.Contains(output, "passed") {
			t.Errorf("want status %d and the message once; got %d and:\n%s", want, status, output)
		}
	}
	t.Run("alone", func(t *testing.T) { aborts(t, nil, "7", 7) })
	t.Run("never a success", func(t *testing.T) { aborts(t, nil, "256", 1) })
	t.Run("muster", func(t *testing.T) { aborts(t, testenv.Muster(t, "-n", "3"), "7", 7) })
	t.Run("hydra", func(t *testing.T) {
		// Hydra does not always pass on the last output of a job that it ends.
		if output, status := testenv.Hydra(t, "-n", "3").Run(t, playing("abort", "7")...); status != 7 {
			t.Errorf("got status %d and:\n%s", status, output)
		}
	})
	t.Run("during a barrier", func(t *testing.T) {
		if output, status := testenv.Muster(t, "-n", "2").Run(t, playing("abort-in-barrier")...); status != 7 || !strings.Contains(output, "abort") {
			t.Errorf("got status %d and:\n%s", status, output)
		}
	})
}

func TestTwoProgramsInARowShareTheConnection(t *testing.T) {
	testenv.Muster(t, "-n", "2", "sh", "-c", `"$@" && "$@"`, "sh").Passes(t, 4, playing("allgather")...)
}
