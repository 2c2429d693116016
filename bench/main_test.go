// Package bench measures Muster beside other launchers. `make bench` runs it, and docs/performance.md has the method.
//
// The benchmarks print tables and assert no time. The tests run each kind once at a small size, to keep it working.
package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// refereeArgument makes the test binary hold the contest on its stdin, and print the results. That is for a cluster.
const refereeArgument = "referee"

func TestMain(m *testing.M) {
	if !slices.Equal(os.Args[1:], []string{refereeArgument}) {
		testenv.Main(m)
	}
	var c contest
	err := json.NewDecoder(os.Stdin).Decode(&c)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(c.hold())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}

// compile builds a program once for all benchmarks, and returns its path.
func compile(t testing.TB, name string, args ...string) string {
	t.Helper()
	cc, program := testenv.RequireTool(t, "cc"), filepath.Join(testenv.BuildDir(), name)
	if _, err := os.Stat(program); err != nil {
		check(t, run(exec.Command(cc, slices.Concat([]string{"-O2", "-Wall", "-Wextra", "-Werror", "-o", program}, args)...)))
	}
	return program
}

func load(t testing.TB) string { return compile(t, "load", "testdata/load.c") }

func loadWithLibpmi(t testing.TB) string {
	build := filepath.Join(testenv.BuildDir(), "c")
	check(t, run(exec.Command("make", "-C", "..", "-j2", "libraries", "BUILD="+build)))
	return compile(t, "load-libpmi", "-DUSE_LIBPMI", "-I../libpmi/include", "testdata/load.c", build+"/lib/libpmi.so", "-Wl,-rpath,"+build+"/lib")
}
