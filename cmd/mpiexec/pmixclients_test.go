package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// folderFrom skips the test unless a variable names the folder that a library has been unpacked to.
func folderFrom(t *testing.T, variable string) string {
	if os.Getenv(variable) == "" {
		t.Skip(variable + " is not set")
	}
	return os.Getenv(variable)
}

func compile(t *testing.T, compiler string, args ...string) {
	t.Helper()
	command := exec.Command(compiler, args...)
	command.Env = append(os.Environ(), "MPICH_CC=cc")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
}

func runOnCluster(t *testing.T, script string, env ...string) {
	testenv.PMIxHelper(t)
	command := testenv.Cluster{Nodes: 2}.Command(t, "bash", "-c", `. "$0/ssh/prelude.bash"; . "$0/$1.sh"`, testenv.Testdata(t, "cluster"), script)
	command.Dir, command.Env = t.TempDir(), append(os.Environ(), "PATH="+filepath.Dir(testenv.Mpiexec(t))+":"+os.Getenv("PATH"))
	command.Env = append(command.Env, env...)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// intelProbe builds the probe for Intel MPI, and returns the variables that a script needs to run it. Intel's runtime
// package has no headers, but it has MPICH's ABI.
func intelProbe(t *testing.T) (variables []string) {
	libraries, probe := filepath.Join(folderFrom(t, "MUSTER_TEST_INTEL_MPI"), "lib"), filepath.Join(t.TempDir(), "probe")
	compile(t, testenv.MPICC(t), "-DANY_FAMILY", "-c", "-o", probe+".o", testenv.Testdata(t, "mpi/probe.c"))
	compile(t, "cc", "-o", probe, probe+".o", filepath.Join(libraries, "libmpi.so.12"), "-Wl,-rpath,"+libraries)
	return []string{"PROBE=" + probe, "FI_PROVIDER_PATH=" + libraries}
}

// Intel MPI stands for the MPICHs that are built on libpmix.
func TestIntelMPIOnLibpmixOverSSH(t *testing.T) {
	t.Parallel()
	runOnCluster(t, "openmpi/intel", intelProbe(t)...)
}

// Unlike conda-forge's 4.1, Debian's loads the system's libpmix.
func TestDebiansOpenMPIOverSSH(t *testing.T) {
	t.Parallel()
	root, probe := folderFrom(t, "MUSTER_TEST_DEBIAN_OPENMPI"), filepath.Join(t.TempDir(), "probe")
	found, _ := filepath.Glob(filepath.Join(root, "usr/lib/*/libmpi.so.40"))
	if len(found) != 1 {
		t.Fatalf("%s has no libmpi.so.40", root)
	}
	libraries := filepath.Dir(found[0])
	compile(t, "cc", "-DANY_FAMILY", "-I"+filepath.Join(libraries, "openmpi/include"), "-o", probe, testenv.Testdata(t, "mpi/probe.c"),
		found[0], "-Wl,-rpath-link,"+libraries)
	runOnCluster(t, "openmpi/debian", "PROBE="+probe, "LD_LIBRARY_PATH="+libraries, "OPAL_DESTDIR="+root)
}
