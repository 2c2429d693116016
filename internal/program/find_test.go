package program_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

// enterFolderWith makes a working directory that holds executable files, by name and content.
func enterFolderWith(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	program.WithoutSystemFolders(t)
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWhatCannotRunIsRefused(t *testing.T) {
	enterFolderWith(t, map[string]string{"sub/data": ""})
	if err := errors.Join(os.Chmod("sub/data", 0o644), unix.Mkfifo("fifo", 0o755)); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name, dir string
		status    int
		why       string
	}{
		{"absent", "", msg.StatusNotFound, "not found on PATH"},
		{"./absent", "sub", msg.StatusNotFound, "no such file in sub"},
		{"absent/app", "", msg.StatusNotFound, "there is no directory absent"},
		{"./data", "absent", msg.StatusNotFound, "cannot enter the working directory"},
		{"data", "sub", msg.StatusCannotRun, "not executable"},
		{"./sub", "", msg.StatusCannotRun, "it is a directory"},
		{"./fifo", "", msg.StatusCannotRun, "not a regular file"}, // A look inside would wait for a writer.
	} {
		_, err := program.Find(spec.App{Args: []string{test.name}, Dir: test.dir, Env: spec.Env{"PATH="}})
		refusal, isRefusal := errors.AsType[*program.Refusal](err)
		if !isRefusal || refusal.Status != test.status || !strings.Contains(refusal.Text, test.why) {
			t.Errorf("%+v: got %#v", test, err)
		}
	}
}

// The command line gives a program that links Open MPI a rank for each core, so it must look at the one that will run.
func TestLinksOpenMPILooksAtTheProgramThatRuns(t *testing.T) {
	open, plain := program.Linking("libmpi.so.40"), program.Linking("libc.so.6")
	enterFolderWith(t, map[string]string{
		"open/app": open, "plain/app": plain, "sub/open/app": plain, "sub/bin/app": open, "sub/deep/.keep": "",
		"sub/indirect": program.Linking("libsolver.so"), "sub/lib/libsolver.so": open,
		"sub/lib/beside": program.Linking("libsolver.so"),
	})
	if err := os.Symlink("sub/deep", "link"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", "open")
	for _, test := range []struct {
		what, name, path, dir, env string
		want                       bool
	}{
		{"-path", "app", "open", "", "PATH=", true},
		{"-path comes before PATH", "app", "plain", "", "PATH=open", false},
		{"-path and a name with a slash", "bin/app", "sub", "", "PATH=", true},
		{"-path starts from -wdir", "app", "bin", "sub", "PATH=", true},
		{"a relative PATH starts from -wdir", "app", "", "sub", "PATH=bin", true},
		{"and not from here", "app", "", "sub", "PATH=open", false},
		{"a relative LD_LIBRARY_PATH does too", "./indirect", "", "sub", "LD_LIBRARY_PATH=lib", true},
		{"$ORIGIN does not", "lib/beside", "", "sub", "", true},
		{"-wdir is a link", "../bin/app", "", "link", "PATH=", true},
		{"the ranks have no PATH", "app", "", "", "", true},
	} {
		app := spec.App{Args: []string{test.name}, Path: filepath.SplitList(test.path), Dir: test.dir, Env: strings.Fields(test.env)}
		found, err := program.Find(app)
		if err != nil || (found.Profile.Need == program.OpenMPI) != test.want {
			t.Errorf("%s: found %+v, %v", test.what, found, err)
		}
		if got := program.LinksOpenMPI(app); got != test.want {
			t.Errorf("%s: LinksOpenMPI is %v", test.what, got)
		}
	}
}

func TestAWrappersProgramIsLookedForAsTheWrapperWould(t *testing.T) {
	enterFolderWith(t, map[string]string{
		"sub/tools/wrap": "#!/bin/sh\n", "sub/bin/app": program.Linking("libmpi.so.40"), "sub/tools/other": program.Linking("libmpi.so.40"),
	})
	t.Setenv("PATH", "bin")
	for _, test := range []struct {
		what, command, env string
		want               spec.MPIUse
	}{
		{"the wrapper is in -path", "wrap bin/app", "PATH=", spec.MPIWrapped},
		{"a relative PATH starts from -wdir", "tools/wrap app", "PATH=bin", spec.MPIWrapped},
		{"a wrapper does not know -path", "wrap other", "PATH=", spec.NoMPI},
		{"nor the PATH of mpiexec", "wrap app", "", spec.NoMPI},
	} {
		found, err := program.Find(spec.App{Args: strings.Fields(test.command), Path: []string{"tools"}, Dir: "sub", Env: strings.Fields(test.env)})
		if err != nil || found.Profile.Use != test.want {
			t.Errorf("%s: found %+v, %v", test.what, found, err)
		}
	}
}
