package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// inabilities match the versions of the libraries that cannot do a thing under any launcher.
var inabilities = map[string]*regexp.Regexp{
	"mpi-port":  regexp.MustCompile(`MPICH Version:\s+3\.`),
	"mpi-spawn": regexp.MustCompile(`(?s)MPICH Version:\s+4\.0.*ch4:ucx`),
}

// requireProbe returns the path of testdata/mpi/probe.c, built. It skips the test if the library lacks the feature.
func requireProbe(t testing.TB, feature string) string {
	probe := testenv.BuildMPI(t, testenv.Testdata(t, "mpi/probe.c"))
	if unable := inabilities[feature]; unable != nil {
		version, err := exec.Command(probe, "version").Output()
		if err != nil {
			t.Fatalf("ask the library for its version: %v", err)
		}
		if unable.Match(version) {
			t.Skipf("the MPI library lacks %s under any launcher; MUSTER_TEST_MPICC can name another", feature)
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
