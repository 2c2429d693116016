package libpmi_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// The scenes are listed by program. Every server must pass the common ones, and the others need Muster's abilities.
var (
	commonScenes = map[string][]string{
		"pmi1_common": {"exchange", "longest", "awkward", "names", "threads", "interrupted"},
		"pmi2":        {"exchange", "awkward", "ring", "attributes", "names"},
	}
	musterScenes = map[string][]string{
		"pmi1_muster": {"any-text", "overwrite", "large-batch", "spaces", "again", "failed-spawn"},
		"pmi2":        {"any-text", "waiting-threads", "again"},
	}
)

func playAll(t *testing.T, l testenv.Launcher, ranks int, scenes map[string][]string) {
	for name, scenes := range scenes {
		path := program(t, name)
		for _, scene := range scenes {
			t.Run(name+"/"+scene, func(t *testing.T) { l.Passes(t, ranks, path, scene) })
		}
	}
}

// realTempDir has no symbolic link, so that a rank's getcwd gives the same text.
func realTempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAlone(t *testing.T) {
	var alone testenv.Launcher
	playAll(t, alone, 1, commonScenes)
	playAll(t, alone, 1, musterScenes)
	alone.Passes(t, 1, program(t, "misuse"))
	alone.Passes(t, 1, program(t, "pmi1_common"), "facts", "0", "1", "1")
	alone.Passes(t, 1, program(t, "pmi2"), "facts", "0", "1")
}

func TestUnderMuster(t *testing.T) {
	for name, options := range map[string][]string{"fd": nil, "port": {"-pmi-port"}, "cliques": {"-cliques", "2"}} {
		t.Run(name, func(t *testing.T) {
			l := testenv.Muster(t, append(options, "-n", "3")...)
			playAll(t, l, 3, commonScenes)
			playAll(t, l, 3, musterScenes)
			l.Passes(t, 3, program(t, "misuse"))
			l.Passes(t, 3, program(t, "pmi1_muster"), "groups")
			l.Passes(t, 6, program(t, "pmi1_common"), "spawn", realTempDir(t))
			l.Passes(t, 6, program(t, "pmi2"), "spawn", realTempDir(t))
		})
	}
}

func TestRingNeverGivesAnotherRoundsValues(t *testing.T) {
	pmi2 := program(t, "pmi2")
	testenv.Muster(t, "-n", "2", "-restart", "rank", "-max-restarts", "1").Passes(t, 2, pmi2, "ring-after-restart")
	testenv.Muster(t, "-n", "3", "-pmi-port").Passes(t, 6, "sh", "-c", `"$0" ring && "$0" ring`, pmi2)
}

func TestUnderHydra(t *testing.T) {
	l := testenv.Hydra(t, "-n", "3")
	playAll(t, l, 3, commonScenes)
	l.Passes(t, 3, program(t, "pmi1_common"), "foreign-limits")
	l.Passes(t, 6, program(t, "pmi1_common"), "spawn", realTempDir(t))
	l.Passes(t, 3, program(t, "pmi2"), "facts", "0", "3")
	testenv.Hydra(t, "-usize", "9", "-n", "3").Passes(t, 3, program(t, "pmi1_common"), "facts", "0", "9", "1")
}

func TestFactsOfTheJob(t *testing.T) {
	pmi1, pmi2 := program(t, "pmi1_common"), program(t, "pmi2")
	testenv.Muster(t, "-cliques", "2", "-usize", "9").Passes(t, 4,
		"-n", "2", pmi1, "facts", "0", "9", "2", ":", pmi1, "facts", "1", "9", "2", ":", pmi2, "facts", "2", "2")
}

func TestMapTooLongForMPILibraries(t *testing.T) {
	testenv.Muster(t, "-cliques", "2").Passes(t, 170,
		"-n", "168", program(t, "pmi1_common"), "facts", "0", "-1", "2", ":", "-n", "2", program(t, "pmi2"), "facts", "1", "85")
}

func TestGetsAndPutsNeedNoConnection(t *testing.T) {
	testenv.Muster(t, "-n", "3").Passes(t, 3, program(t, "pmi1_muster"), "cut-off")
}

func TestARankOutOfDescriptorsAsksTheServer(t *testing.T) {
	testenv.Muster(t, "-n", "3").Passes(t, 3, program(t, "pmi1_muster"), "no-descriptors")
}

func TestAFenceHoldsUpNoOtherThread(t *testing.T) {
	testenv.Muster(t, "-n", "2").Passes(t, 2, program(t, "pmi2"), "work-during-fence")
}

func TestMusterInsideAJobOfIntelsHydraIsStillSpokenToInPMI2(t *testing.T) {
	t.Setenv("I_MPI_HYDRA_UUID", "1")
	testenv.Muster(t, "-n", "2").Passes(t, 2, program(t, "pmi2"), "attributes")
	testenv.Muster(t, "-pmi-port", "-n", "2").Passes(t, 2, program(t, "pmi2"), "attributes")
}

func TestTwoProgramsInARowShareTheConnection(t *testing.T) {
	testenv.Muster(t, "-n", "2", "sh", "-c", `"$1" exchange && "$2" ring && "$1" names`, "sh").
		Passes(t, 6, program(t, "pmi1_common"), program(t, "pmi2"))
}

func TestAbort(t *testing.T) {
	pmi1, pmi2 := program(t, "pmi1_common"), program(t, "pmi2")
	for name, test := range map[string]struct {
		launcher testenv.Launcher
		command  []string
		status   int
	}{
		"alone":            {nil, []string{pmi1, "abort", "7"}, 7},
		"never a success":  {nil, []string{pmi1, "abort", "256"}, 1},
		"PMI-1":            {testenv.Muster(t, "-n", "3"), []string{pmi1, "abort", "7"}, 7},
		"PMI-2":            {testenv.Muster(t, "-n", "3"), []string{pmi2, "abort", "7"}, 7},
		"PMI-2 with 0":     {testenv.Muster(t, "-n", "3", "-max-restarts", "1"), []string{pmi2, "abort", "0"}, 0},
		"PMI-2 alone":      {nil, []string{pmi2, "abort", "7"}, 7},
		"during a barrier": {testenv.Muster(t, "-n", "2"), []string{program(t, "pmi1_muster"), "abort-in-barrier", t.TempDir() + "/seen"}, 7},
	} {
		t.Run(name, func(t *testing.T) {
			if text, status := test.launcher.Run(t, test.command...); status != test.status || strings.Count(text, "out of cheese") != 1 {
				t.Errorf("want status %d and the message once; got %d and:\n%s", test.status, status, text)
			}
		})
	}
	t.Run("hydra", func(t *testing.T) {
		// Hydra does not always pass on the last output of a job that it ends.
		if text, status := testenv.Hydra(t, "-n", "3").Run(t, pmi1, "abort", "7"); status != 7 {
			t.Errorf("got status %d and:\n%s", status, text)
		}
	})
}
