package main_test

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// inabilities match the versions of the libraries that cannot do a thing under any launcher.
var inabilities = map[string]*regexp.Regexp{
	"mpi-port":  regexp.MustCompile(`MPICH Version:\s+3\.`),
	"mpi-spawn": regexp.MustCompile(`(?s)MPICH Version:\s+4\.0.*ch4:ucx`),
}

var probeBuild sync.Mutex

// requireProbe returns the path of testdata/probe.c, built in dir by $MUSTER_TEST_MPICC or mpicc.
// It skips the test if there is no library of the MPICH family, or if the library lacks the feature.
func requireProbe(t testing.TB, dir, feature string) string {
	mpicc := testenv.RequireTool(t, cmp.Or(os.Getenv("MUSTER_TEST_MPICC"), "mpicc"))
	probe := filepath.Join(dir, "probe")

	probeBuild.Lock()
	defer probeBuild.Unlock()
	if _, err := os.Stat(probe); err != nil {
		output, err := exec.Command(mpicc, "-Wall", "-Wextra", "-Werror", "-o", probe, "testdata/probe.c").CombinedOutput()
		if bytes.Contains(output, []byte("not of the MPICH family")) {
			testenv.Missing(t, "%s is not of the MPICH family; MUSTER_TEST_MPICC can name another", mpicc)
		}
		if err != nil {
			t.Fatalf("%s: %v\n%s", mpicc, err, output)
		}
	}

	if unable := inabilities[feature]; unable != nil {
		version, err := exec.Command(probe, "version").Output()
		if err != nil {
			t.Fatalf("ask the library for its version: %v", err)
		}
		if unable.Match(version) {
			t.Skipf("the library of %s lacks %s under any launcher; MUSTER_TEST_MPICC can name another", mpicc, feature)
		}
	}
	return probe
}

// requireSlurmRank returns the path of testdata/slurm.c, built in dir.
func requireSlurmRank(t testing.TB, dir string) string {
	if _, err := os.Stat("/usr/include/slurm/pmi2.h"); err != nil {
		testenv.Missing(t, "Slurm's libpmi2 is not installed: %v", err)
	}
	program := filepath.Join(dir, "slurm")
	build := exec.Command(testenv.RequireTool(t, "cc"), "-Wall", "-Wextra", "-Werror", "-o", program, "testdata/slurm.c", "-lpmi2")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}
