package main_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// survivorOf returns "" for a library that cannot build the program.
func survivorOf(t *testing.T, library testenv.OpenMPI) string {
	if !library.HasULFM() {
		return ""
	}
	return library.Build(t, testenv.Testdata(t, "mpi/survivor.c"))
}

func tolerantOpenMPI(t *testing.T) testenv.OpenMPI {
	libraries := testenv.OpenMPIs(t)
	at := slices.IndexFunc(libraries, testenv.OpenMPI.HasULFM)
	if at < 0 {
		testenv.Missing(t, "needs Open MPI 5; MUSTER_TEST_OPENMPI can list prefixes")
	}
	return libraries[at]
}

func runTolerant(t *testing.T, args ...string) (stdout, stderr string, status int) {
	command := exec.Command(testenv.Mpiexec(t), append([]string{"-timeout", "200", "--with-ft", "ulfm", "--mca", "mpi_yield_when_idle", "1"}, args...)...)
	command.Env = append(os.Environ(), "OMPI_MCA_btl=self,sm") // The others take long to find that they have no device.
	var errs strings.Builder
	command.Stderr = &errs
	out, err := command.Output()
	if _, hasExited := errors.AsType[*exec.ExitError](err); err != nil && !hasExited {
		t.Fatal(err)
	}
	return string(out), errs.String(), command.ProcessState.ExitCode()
}

// Open MPI 5.0's own launcher gives these statuses too, but for the exit with 3, after which it hangs.
func TestOpenMPIsStatusAfterADeath(t *testing.T) {
	t.Parallel()
	survivor := survivorOf(t, tolerantOpenMPI(t))
	for mode, want := range map[string]int{"quit": 0, "exit": 3, "status": 5, "abort": 7} {
		out, errs, status := runTolerant(t, "-n", "2", survivor, mode)
		if status != want || (out == "1 left\n") == (mode == "abort") {
			t.Errorf("%s: status %d, want %d\n%s%s", mode, status, want, out, errs)
		}
	}
}

// Each job loses one rank, since Open MPI 5.0 can hang if a second dies while the survivors shrink.
func TestOpenMPIsExampleOutlivesARankThatDiesAtRandom(t *testing.T) {
	t.Parallel()
	example := tolerantOpenMPI(t).Build(t, "../../examples/survive/survive.c")
	outlives := func(victim int) bool {
		plan := fmt.Sprintf("%d:%d", victim, rand.IntN(150))
		out, errs, status := runTolerant(t, "-timeout", "30", "-n", "3", example, plan)
		t.Logf("%s: status %d\n%s%s", plan, status, out, errs)
		return status == 0 && out == "78498 primes, with 2 ranks left\n" && strings.Contains(errs, "SIGALRM; the job runs on")
	}
	// The library has moments at which it cannot lose a rank, as halfway through a write to shared memory. So one job may fail.
	var failed int
	for victim := range 3 {
		if !outlives(victim) {
			failed++
		}
	}
	if failed > 1 {
		t.Errorf("%d of 3 jobs have failed", failed)
	}
}
