package testenv

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var mpiBuild sync.Mutex

// BuildMPI compiles a C file with $MUSTER_TEST_MPICC or mpicc, once for all tests, and returns the program's path.
// It calls [Missing] if there is no such compiler, or if the file finds that the library is not of the MPICH family.
func BuildMPI(t testing.TB, source string) string {
	t.Helper()
	mpicc := RequireTool(t, cmp.Or(os.Getenv("MUSTER_TEST_MPICC"), "mpicc"))
	program := filepath.Join(buildDir, strings.TrimSuffix(filepath.Base(source), ".c"))

	mpiBuild.Lock()
	defer mpiBuild.Unlock()
	if _, err := os.Stat(program); err == nil {
		return program
	}
	output, err := exec.Command(mpicc, "-Wall", "-Wextra", "-Werror", "-o", program, source).CombinedOutput()
	if bytes.Contains(output, []byte("not of the MPICH family")) {
		Missing(t, "%s is not of the MPICH family; MUSTER_TEST_MPICC can name another", mpicc)
	}
	if err != nil {
		t.Fatalf("%s: %v\n%s", mpicc, err, output)
	}
	return program
}
