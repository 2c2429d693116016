package testenv

import (
	"cmp"
	"os"
	"os/exec"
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

// PyTorch returns a Python that has PyTorch, or skips the test. It does so in CI too, since PyTorch is too large to ask of that.
func PyTorch(t testing.TB) string {
	t.Helper()
	python := cmp.Or(os.Getenv("MUSTER_TEST_PYTHON"), "python3")
	if err := exec.Command(python, "-c", "import torch.distributed").Run(); err != nil {
		t.Skipf("needs a Python with PyTorch, which MUSTER_TEST_PYTHON can name: %s: %v", python, err)
	}
	return python
}

// Apptainer returns the apptainer of the environment that $MUSTER_TEST_APPTAINER names, or calls [Missing].
func Apptainer(t testing.TB) string {
	t.Helper()
	return toolOfPrefix(t, "MUSTER_TEST_APPTAINER", "apptainer")
}

func toolOfPrefix(t testing.TB, variable, name string) string {
	t.Helper()
	prefix := os.Getenv(variable)
	if prefix == "" {
		Missing(t, "needs the prefix of an environment with %s in %s", name, variable)
	}
	return RequireTool(t, filepath.Join(prefix, "bin", name))
}
