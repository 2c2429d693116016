package libpmi_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/testenv"
)

// install runs `make install`, and returns what that printed. It builds outside the source tree.
func install(t *testing.T, settings ...string) string {
	t.Helper()
	dir := filepath.Join(testenv.BuildDir(), "install")
	return mustRun(t, append([]string{
		testenv.RequireTool(t, "make"), "-s", "-j2", "-C", "..", "install", "BUILD=" + dir, "BIN=" + dir, "CFLAGS=-O2 -Werror",
		// This is the mpiexec that the other tests use, so the build is in Go's cache.
		"GO_BUILD=CGO_ENABLED=0 go build -buildvcs=false",
		"HAVE_PMIX=", // so that the files are the same on every machine
	}, settings...)...)
}

func installInPrefix(t *testing.T) (prefix string) {
	t.Helper()
	requireCompiler(t)
	prefix = t.TempDir()
	install(t, "PREFIX="+prefix)
	return prefix
}

func filesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "share" { // the tests of packaging cover it
			return fs.SkipDir
		} else if err == nil && !entry.IsDir() {
			names = append(names, name)
			_, err = os.Stat(filepath.Join(dir, name)) // a link must lead somewhere
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func layout(ownFolder string) []string {
	names := []string{"bin/mpiexec", "bin/mpirun", "bin/muster", "bin/pmiserv", "include/" + ownFolder + "pmi.h", "include/" + ownFolder + "pmi2.h"}
	for _, name := range strings.Fields("libpmi.a libpmi.so libpmi.so.0 libpmi2.a libpmi2.so libpmi2.so.0 pkgconfig/pmi.pc pkgconfig/pmi2.pc") {
		names = append(names, "lib/"+ownFolder+name)
	}
	return names
}

func TestInstallInAPrefix(t *testing.T) {
	if diff := cmp.Diff(layout(""), filesIn(t, installInPrefix(t))); diff != "" {
		t.Error(diff)
	}
}

func TestMpiexecLetsIntelMPIHaveTheseLibraries(t *testing.T) {
	folder := installInPrefix(t) + "/lib"
	t.Setenv("LD_LIBRARY_PATH", folder)
	for _, library := range []string{folder + "/libpmi.so.0", folder + "/libpmi2.so", "libpmi.so.0"} {
		t.Setenv("I_MPI_PMI_LIBRARY", library)
		if output, _ := testenv.Muster(t).Run(t, "printenv", "I_MPI_PMI_LIBRARY"); output != library+"\n" {
			t.Errorf("a rank has %q in place of %s", output, library)
		}
	}
}

func TestWithoutAPrefixTheLibrariesShadowNoOthers(t *testing.T) {
	requireCompiler(t)
	stage := t.TempDir()
	install(t, "DESTDIR="+stage)
	if diff := cmp.Diff(layout("muster/"), filesIn(t, stage+"/usr/local")); diff != "" {
		t.Error(diff)
	}
	if text := readFile(t, stage+"/usr/local/lib/muster/pkgconfig/pmi.pc"); !strings.HasPrefix(text, "libdir=/usr/local/lib/muster\n") {
		t.Errorf("pmi.pc does not name the final place:\n%s", text)
	}
}

func TestInstallWithoutACompiler(t *testing.T) {
	prefix := t.TempDir()
	if text := install(t, "PREFIX="+prefix, "CC=no-such-compiler"); !strings.Contains(text, "Left out libpmi and libpmi2") {
		t.Errorf("make does not say what it left out:\n%s", text)
	}
	if diff := cmp.Diff([]string{"bin/mpiexec", "bin/mpirun", "bin/muster", "bin/pmiserv"}, filesIn(t, prefix)); diff != "" {
		t.Error(diff)
	}
}

func TestEachLibraryExportsItsHeaderAndNothingElse(t *testing.T) {
	prefix, nm := installInPrefix(t), testenv.RequireTool(t, "nm")
	matches := func(pattern, text string) (names []string) {
		for _, name := range submatches(pattern, text) {
			if name != "_init" && name != "_fini" { // musl's start files add them.
				names = append(names, name)
			}
		}
		return slices.Sorted(slices.Values(names))
	}
	for _, name := range []string{"pmi", "pmi2"} {
		declared := matches(`(?m)^int (\w+)\(`, readFile(t, prefix+"/include/"+name+".h"))
		for file, option := range map[string]string{"lib" + name + ".so.0": "-D", "lib" + name + ".a": "-g"} {
			exported := matches(`(?m)^\w+ \w (\S+)$`, mustRun(t, nm, option, "--defined-only", prefix+"/lib/"+file))
			if diff := cmp.Diff(declared, exported); diff != "" || len(declared) == 0 {
				t.Errorf("%s (-declared +exported):\n%s", file, diff)
			}
		}
	}
}

func TestBothLibrariesInOneCxxProgram(t *testing.T) {
	prefix, cxx := installInPrefix(t), testenv.RequireTool(t, "c++")
	for _, suffix := range []string{".a", ".so"} {
		both := filepath.Join(t.TempDir(), "both")
		mustRun(t, cxx, "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-pthread", "-I"+prefix+"/include", "-o", both, "testdata/both.cc",
			prefix+"/lib/libpmi"+suffix, prefix+"/lib/libpmi2"+suffix, "-Wl,-rpath,"+prefix+"/lib")
		testenv.Muster(t, "-n", "2").Passes(t, 2, both)
	}
}

// The scenes are compiled with Slurm's header, and so with its constants and its layout of pairs.
func TestAProgramBuiltForSlurmsLibraryRunsOnOurs(t *testing.T) {
	prefix := installInPrefix(t)
	const slurmsHeaders = "/usr/include/slurm"
	if _, err := os.Stat(slurmsHeaders + "/pmi2.h"); err != nil {
		testenv.Missing(t, "needs Slurm's libpmi2: %v", err)
	}
	app := filepath.Join(t.TempDir(), "app")
	mustRun(t, slices.Concat(compiler(), []string{"-D_GNU_SOURCE", "-pthread", "-I" + slurmsHeaders, "-o", app, "testdata/pmi2.c", "-lpmi2"})...)
	t.Setenv("LD_LIBRARY_PATH", prefix+"/lib")
	l := testenv.Muster(t, "-n", "3")
	l.Passes(t, 3, app, "ring") // which Slurm's own library could not get from Muster
	l.Passes(t, 3, app, "attributes")
	l.Passes(t, 6, app, "spawn", realTempDir(t))
}
