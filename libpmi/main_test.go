// Package libpmi_test builds the C libraries with the project's Makefile, and runs the C programs of testdata on them.
package libpmi_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestMain(m *testing.M) {
	// The tests may themselves have been started by a process manager, or by a make with settings of its own.
	for _, name := range []string{"PMI_FD", "PMI_PORT", "PMI_SPAWNED", "PMI_DEBUG", "MAKEFLAGS", "PREFIX", "DESTDIR"} {
		_ = os.Unsetenv(name)
	}
	testenv.Main(m)
}

func compiler() []string { return strings.Fields(cmp.Or(os.Getenv("CC"), "cc")) }

func requireCompiler(t *testing.T) {
	t.Helper()
	testenv.RequireTool(t, "make")
	if _, err := output(slices.Concat(compiler(), []string{"-include", "pthread.h", "-E", "-x", "c", os.DevNull})...); err != nil {
		testenv.Missing(t, "needs a C compiler: %v", err)
	}
}

// output runs a tool. Its error has what the tool printed.
func output(line ...string) (string, error) {
	text, err := exec.Command(line[0], line[1:]...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", line, err, text)
	}
	return string(text), err
}

func mustRun(t *testing.T, line ...string) string {
	t.Helper()
	text, err := output(line...)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// sanitizers returns the flags of the first choice that works on this machine, or none.
func sanitizers() []string {
	choices := []string{"address,undefined"}
	if testenv.Race() {
		choices = slices.Insert(choices, 0, "thread")
	}
	probe := filepath.Join(testenv.BuildDir(), "probe")
	for _, choice := range choices {
		flags := []string{"-fsanitize=" + choice, "-fno-sanitize-recover=all"}
		if _, err := output(slices.Concat(compiler(), flags, []string{"-o", probe, "testdata/nothing.c"})...); err != nil {
			continue
		}
		if _, err := output(probe); err == nil {
			return flags
		}
	}
	return nil
}

// A build is the libraries and all the programs of testdata, in one folder.
type build struct {
	dir       string
	sanitized bool
	flags     []string
}

var buildOnce = sync.OnceValues(func() (build, error) {
	checks := sanitizers()
	flags := append([]string{"-O1", "-g", "-Wall", "-Wextra", "-Werror"}, checks...)
	b := build{filepath.Join(testenv.BuildDir(), "c"), checks != nil, flags}
	_, err := output("make", "-C", "..", "-j2", "libraries", "BUILD="+b.dir, "CFLAGS=-Wpedantic -Wshadow "+strings.Join(flags, " "))
	for _, name := range []string{"pmi1_common", "pmi1_muster", "pmi2", "misuse", "puppet"} {
		if err == nil {
			_, err = output(slices.Concat(compiler(), flags, []string{
				"-D_GNU_SOURCE", "-pthread", "-Iinclude", "-o", filepath.Join(b.dir, name), "testdata/" + name + ".c",
				b.dir + "/lib/libpmi.so", b.dir + "/lib/libpmi2.so", "-Wl,-rpath," + b.dir + "/lib",
			})...)
		}
	}
	return b, err
})

func built(t *testing.T) build {
	t.Helper()
	requireCompiler(t)
	b, err := buildOnce()
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// program returns the path of the program that is built from testdata/NAME.c.
func program(t *testing.T, name string) string {
	t.Helper()
	return filepath.Join(built(t).dir, name)
}

func TestTheProgramsAreSanitized(t *testing.T) {
	if !built(t).sanitized {
		testenv.Missing(t, "needs the address and undefined-behaviour sanitizers; the other tests run without them")
	}
	symbols := mustRun(t, testenv.RequireTool(t, "nm"), program(t, "lib/libpmi.so.0"))
	if !strings.Contains(symbols, "__asan_") && !strings.Contains(symbols, "__tsan_") {
		t.Error("the Makefile did not pass the sanitizers' flags on")
	}
}
