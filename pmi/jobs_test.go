package pmi_test

import (
	"strings"
	"testing"
)

// The scenes that every server must pass, and those that need Muster's abilities.
var (
	commonScenes = []string{"exchange", "text", "replace", "allgather", "crowd", "cancel", "names"}
	musterScenes = []string{"any-text", "spaces", "again"}
)

func playAll(t *testing.T, l launcher, ranks int, names ...string) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) { l.passes(t, ranks, name) })
	}
}

func TestAlone(t *testing.T) {
	playAll(t, nil, 1, commonScenes...)
	playAll(t, nil, 1, musterScenes...)
	playAll(t, nil, 1, "no-spawn")
	launcher{}.passes(t, 1, "facts", "0", "1", "(vector,(0,1,1))")
}

func TestUnderMuster(t *testing.T) {
	for name, options := range map[string][]string{"fd": nil, "port": {"-pmi-port"}, "cliques": {"-cliques", "2"}} {
		t.Run(name, func(t *testing.T) {
			l := muster(t, append(options, "-n", "3")...)
			playAll(t, l, 3, commonScenes...)
			playAll(t, l, 3, musterScenes...)
			playAll(t, l, 3, "bad-spawn", "many-barriers", "conflict", "bulk")
			l.passes(t, 6, "spawn", t.TempDir(), "two words", "", `a\b=endcmd`)
		})
	}
}

func TestSnapshotOfARealJob(t *testing.T) {
	playAll(t, muster(t, "-n", "3"), 3, "read-only", "no-descriptors")
}

func TestOnlyMissesReachTheServer(t *testing.T) {
	for _, c := range []struct {
		scene   string
		options []string
		gets    int
	}{
		{"exchange", nil, 3}, // each rank's of the absent key
		{"exchange", []string{"-cliques", "2"}, 3},
		{"exchange", []string{"-pmi-port"}, 3 + 3*3},
		{"allgather", nil, 0},
		{"replace", []string{"-cliques", "2"}, 0},
	} {
		log, status := muster(t, append(c.options, "-verbose", "-n", "3")...).run(t, c.scene)
		if gets := strings.Count(log, "cmd=get kvsname"); status != 0 || gets != c.gets {
			t.Errorf("%s %s: got status %d and %d gets, want 0 and %d", c.options, c.scene, status, gets, c.gets)
		}
	}
}

func TestUnderHydra(t *testing.T) {
	l := hydra(t, "-n", "3")
	playAll(t, l, 3, commonScenes...)
	playAll(t, l, 3, "no-spaces")
	l.passes(t, 6, "spawn", t.TempDir(), "two words")
	t.Run("port", func(t *testing.T) {
		output, status := hydra(t, "-pmi-port", "-n", "3").run(t, "exchange")
		if strings.Contains(output, "unrecognized argument pmi-port") {
			t.Skip("this Hydra has no -pmi-port")
		}
		if status != 0 || strings.Count(output, "passed\n") != 3 {
			t.Errorf("got status %d and:\n%s", status, output)
		}
	})
}

func TestFactsOfTheJob(t *testing.T) {
	twoPrograms := func(t *testing.T, l launcher, nodes string) {
		l = append(l, "-usize", "9", "-n", "2", self(), "as-rank", "facts", "0", "9", nodes, ":", "-n", "1")
		l.passes(t, 3, "facts", "1", "9", nodes)
	}
	t.Run("muster", func(t *testing.T) { twoPrograms(t, muster(t, "-cliques", "2"), "(vector,(0,2,1),(0,1,1))") })
	t.Run("hydra", func(t *testing.T) { twoPrograms(t, hydra(t), "(vector,(0,1,3))") })
}

func TestMapTooLongForMPILibraries(t *testing.T) {
	muster(t, "-cliques", "2", "-n", "170").passes(t, 170, "long-map")
}

func TestAbort(t *testing.T) {
	aborts := func(t *testing.T, l launcher, code string, want int) {
		output, status := l.run(t, "abort", code)
		if status != want || strings.Count(output, "out of cheese") != 1 || strings.Contains(output, "passed") {
			t.Errorf("want status %d and the message once; got %d and:\n%s", want, status, output)
		}
	}
	t.Run("alone", func(t *testing.T) { aborts(t, nil, "7", 7) })
	t.Run("never a success", func(t *testing.T) { aborts(t, nil, "256", 1) })
	t.Run("muster", func(t *testing.T) { aborts(t, muster(t, "-n", "3"), "7", 7) })
	t.Run("hydra", func(t *testing.T) {
		// Hydra does not always pass on the last output of a job that it ends.
		if output, status := hydra(t, "-n", "3").run(t, "abort", "7"); status != 7 {
			t.Errorf("got status %d and:\n%s", status, output)
		}
	})
	t.Run("during a barrier", func(t *testing.T) {
		if output, status := muster(t, "-n", "2").run(t, "abort-in-barrier"); status != 7 || !strings.Contains(output, "abort") {
			t.Errorf("got status %d and:\n%s", status, output)
		}
	})
}

func TestTwoProgramsInARowShareTheConnection(t *testing.T) {
	muster(t, "-n", "2", "sh", "-c", `"$@" && "$@"`, "sh").passes(t, 4, "allgather")
}
