package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// PythonWithMPI returns the interpreter of the environment that $MUSTER_TEST_MPI4PY names, or calls [Missing].
func PythonWithMPI(t testing.TB) string {
	t.Helper()
	return toolOfPrefix(t, "MUSTER_TEST_MPI4PY", "python")
}

// PySpy returns the py-spy of the environment that $MUSTER_TEST_PY_SPY names, or calls [Missing].
func PySpy(t testing.TB) string {
	t.Helper()
	return toolOfPrefix(t, "MUSTER_TEST_PY_SPY", "py-spy")
}

func toolOfPrefix(t testing.TB, variable, name string) string {
	t.Helper()
	prefix := os.Getenv(variable)
	if prefix == "" {
		Missing(t, "needs the prefix of an environment with %s in %s", name, variable)
	}
	return RequireTool(t, filepath.Join(prefix, "bin", name))
}
