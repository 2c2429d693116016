package main_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/internal/tuning"
)

// skipUnlessTuned skips a test where the machine itself keeps a program from getting a setting. Package tuning tests those cases.
func skipUnlessTuned(t *testing.T, program, variable string) {
	t.Helper()
	if !tuning.IsPlain(sys.This().FS) {
		t.Skip("this host has a fabric or an accelerator")
	}
	if output, _ := testenv.Muster(t).Run(t, "-dry-run", "-n", "1", program); !strings.Contains(output, variable+"=") {
		t.Skipf("this library gets no %s, or the machine has its own settings:\n%s", variable, output)
	}
}

func TestTunedMPICHHasTheSameTransports(t *testing.T) {
	t.Parallel()
	program := testenv.BuildMPI(t, testenv.Testdata(t, "mpi/tuned.c"))
	skipUnlessTuned(t, program, "UCX_MEM_EVENTS")
	transports := func(tune string) []string {
		mpiexec := testenv.Launcher{"env", "MUSTER_TUNE=" + tune, "UCX_LOG_LEVEL=info", testenv.Mpiexec(t), "-wdir", t.TempDir()}
		output, status := mpiexec.Run(t, "-n", "2", program)
		if status != 0 || strings.Count(output, "passed\n") != 2 || strings.Contains(output, "UCX_MEM_EVENTS=no") != (tune == "1") {
			t.Fatalf("MUSTER_TUNE=%s: status %d and:\n%s", tune, status, output)
		}
		lanes := regexp.MustCompile(`\b(tag|rma|amo|am)\(.*?\)`).FindAllString(output, -1)
		slices.Sort(lanes)
		return slices.Compact(lanes)
	}
	if tuned, untuned := transports("1"), transports("0"); len(tuned) == 0 || !slices.Equal(tuned, untuned) {
		t.Errorf("UCX uses %q with the settings, and %q without", tuned, untuned)
	}
}

func TestTunedOpenMPI(t *testing.T) {
	t.Parallel()
	for _, library := range testenv.OpenMPIs(t) {
		t.Run(library.Version, func(t *testing.T) {
			t.Parallel()
			program := library.Build(t, testenv.Testdata(t, "mpi/tuned.c"))
			skipUnlessTuned(t, program, "OMPI_MCA_mtl")
			command := testenv.Cluster{Nodes: 2}.Command(t, "bash", "-c", `. "$0/ssh/prelude.bash"; . "$0/openmpi/tuning.sh"`, testenv.Testdata(t, "cluster"))
			command.Dir = t.TempDir()
			command.Env = append(os.Environ(), "PATH="+filepath.Dir(testenv.Mpiexec(t))+":"+os.Getenv("PATH"),
				"TUNED="+program, "OPENMPI_BIN="+library.Bin(), "SHMEM_SOURCE="+testenv.Testdata(t, "mpi/shmem.c"))
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
