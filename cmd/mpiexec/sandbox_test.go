package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// inGVisor returns the start of a command that runs in gVisor, with loopback as its network and the programs on its PATH.
func inGVisor(t *testing.T) testenv.Launcher {
	if os.Geteuid() != 0 || !testenv.Isolated() || testenv.Race() {
		t.Skip("gVisor needs root and namespaces, and has no room for the race detector")
	}
	bin := installPrograms(t)
	sandbox := testenv.Launcher{
		testenv.RequireTool(t, "runsc"), "--root=" + filepath.Join(bin, "state"), "--network=none", "--ignore-cgroups", "do",
		"env", "PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=/tmp",
	}
	if output, status := sandbox.Run(t, "true"); status != 0 {
		testenv.Missing(t, "runsc is installed, but cannot run here: %s", output)
	}
	return sandbox
}

func wantLines(t *testing.T, sandbox testenv.Launcher, count int, line string, command ...string) {
	t.Helper()
	if output, status := sandbox.Run(t, command...); status != 0 || strings.Count(output, line+"\n") != count {
		t.Errorf("%s: want %d lines %q; got status %d and:\n%s", command, count, line, status, output)
	}
}

func TestPMIUnderGVisor(t *testing.T) {
	t.Parallel()
	sandbox := inGVisor(t)
	exchange := []string{"rank", "-e", "init", "put k$rank v$rank", "barrier", "get k$next v$next", "finalize", "say passed"}
	sandbox.Passes(t, 3, append([]string{"mpiexec", "-n", "3"}, exchange...)...)
	sandbox.Passes(t, 3, append([]string{"mpiexec", "-pmi-port", "-n", "3"}, exchange...)...)
	sandbox.Passes(t, 3, append([]string{"mpiexec", "-pool", "mpiexec", "-n", "3"}, exchange...)...)

	t.Log("another user is kept from both ports")
	sandbox.Passes(t, 1, "mpiexec", "-pmi-port", "rank", "-e", "become 65534", "dial", "> cmd=initack pmiid=$PMI_ID", "dropped", "say passed")
	sandbox.Passes(t, 1, "MUSTER_LIBPMIX=/absent", "mpiexec", "sh", "-c",
		`PMI_PORT=${PMIX_SERVER_URI2##*/} rank -e "become 65534" dial dropped "say passed"`)

	// UCX finds no way between two ranks there, under any launcher, and Debian's MPICH has no other network module.
	wantLines(t, sandbox, 1, "rank 0 of 1: sum 0, 1 on its node", "UCX_TLS=self", "mpiexec", "-n", "1", requireProbe(t, "mpi"))
}

func TestOpenMPIUnderGVisor(t *testing.T) {
	t.Parallel()
	sandbox := inGVisor(t)
	for _, library := range testenv.OpenMPIs(t) {
		wantLines(t, sandbox, 2, "of 2: sum 1, 2 on its node", "mpiexec", "-n", "2", library.Build(t, testenv.Testdata(t, "mpi/probe.c")))
	}
}
