package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// packageDir is where the tests started, which is inside the module. A test may change the working directory later.
var packageDir, errPackageDir = os.Getwd()

// Testdata returns the absolute path of a file or folder in the module's top-level testdata, such as "mpi/probe.c".
// It fails the test if there is none. The tests need not run under [Main].
func Testdata(t testing.TB, name string) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(root, "testdata", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatal(err)
	}
	return path
}

// moduleRoot looks upwards for go.mod, since -trimpath leaves no source path in the test binary.
func moduleRoot() (string, error) {
	if errPackageDir != nil {
		return "", errPackageDir
	}
	for dir := packageDir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("the tests were started in %s, which is in no module", packageDir)
		}
	}
}
