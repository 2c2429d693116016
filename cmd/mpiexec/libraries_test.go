package main_test

import (
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// TestLibrariesOverSSH runs three rows of the README's table of libraries. Debian's MPICH and the Open MPIs are what all the
// other tests use.
func TestLibrariesOverSSH(t *testing.T) {
	t.Parallel()
	testenv.Pmiserv(t) // It is built beside mpiexec.
	t.Run("MPICH 5", func(t *testing.T) {
		t.Parallel()
		prefix, probe := folderFrom(t, "MUSTER_TEST_MPI4PY"), filepath.Join(t.TempDir(), "probe") // That environment has MPICH 5.
		compile(t, prefix+"/bin/mpicc", "-o", probe, testenv.Testdata(t, "mpi/probe.c"), "-Wl,-rpath,"+prefix+"/lib")
		runOnCluster(t, "library", "PROBE="+probe, "FOR_PORTS=MPIR_CVAR_CH4_NETMOD=ofi")
	})
	t.Run("Intel MPI", func(t *testing.T) {
		t.Parallel()
		runOnCluster(t, "library", intelProbe(t)...)
	})
	t.Run("mpi4py", func(t *testing.T) {
		t.Parallel()
		runOnCluster(t, "library", "PROBE="+testenv.PythonWithMPI(t)+" "+testenv.Testdata(t, "mpi/probe.py"))
	})
}
