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
