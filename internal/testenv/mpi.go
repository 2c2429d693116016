package testenv

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var (
	mpiBuild  sync.Mutex
	mpiTrials sync.Map // mpiTrials maps a compiler to the func() error that tries it once.
)

// MPICC returns the compiler of an MPICH: $MUSTER_TEST_MPICC, or else Debian's name for it, since plain mpicc is Open MPI's
// wherever both are installed. It calls [Missing] if there is none that works.
func MPICC(t testing.TB) string {
	t.Helper()
	name := "mpicc.mpich"
	if _, err := exec.LookPath(name); err != nil {
		name = "mpicc"
	}
	mpicc := RequireTool(t, cmp.Or(os.Getenv("MUSTER_TEST_MPICC"), name))
	if err := tryMPI(mpicc); err != nil {
		Missing(t, "%v", err)
	}
	return mpicc
}

// BuildMPI compiles a C file with [MPICC], once for all tests, and returns the program's path.
// It calls [Missing] if the file finds that the library is not of the MPICH family.
func BuildMPI(t testing.TB, source string) string {
	t.Helper()
	mpicc, program := MPICC(t), filepath.Join(buildDir, strings.TrimSuffix(filepath.Base(source), ".c"))
	output, err := compileMPI(mpicc, source, program)
	if bytes.Contains(output, []byte("not of the MPICH family")) {
		Missing(t, "%s is not of the MPICH family; MUSTER_TEST_MPICC can name another", mpicc)
	}
	if err != nil {
		t.Fatalf("%s: %v\n%s", mpicc, err, output)
	}
	return program
}

// compileMPI does nothing if the program is there.
func compileMPI(mpicc, source, program string, flags ...string) (output []byte, err error) {
	mpiBuild.Lock()
	defer mpiBuild.Unlock()
	if _, err := os.Stat(program); err == nil {
		return nil, nil
	}
	build := exec.Command(mpicc, append(flags, "-Wall", "-Wextra", "-Werror", "-o", program, source)...)
	build.Env = append(os.Environ(), "MPICH_CC=cc", "OMPI_CC=cc") // Without these, conda's mpicc would ask for conda's compiler.
	return build.CombinedOutput()
}

// tryMPI says why a compiler cannot make the smallest MPI program, or why that cannot run. Debian's openmpi-bin and mpich
// bring a compiler, and leave the headers to other packages.
func tryMPI(mpicc string) error {
	trial, _ := mpiTrials.LoadOrStore(mpicc, sync.OnceValue(func() error {
		const smallest = "#include <mpi.h>\nint main(void) { int major, minor; return MPI_Get_version(&major, &minor); }\n"
		folder, err := os.MkdirTemp(buildDir, "trial-")
		if err != nil {
			return err
		}
		program := filepath.Join(folder, "smallest")
		if err := os.WriteFile(program+".c", []byte(smallest), 0o644); err != nil {
			return err
		}
		output, err := compileMPI(mpicc, program+".c", program)
		if err == nil {
			output, err = exec.Command(program).CombinedOutput()
		}
		if err != nil {
			return fmt.Errorf("%s is installed, but makes no program that runs: %w\n%s", mpicc, err, output)
		}
		return nil
	}))
	return trial.(func() error)()
}
