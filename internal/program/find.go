package program

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A Refusal is why a program cannot be run, with the status that a shell would give for it.
type Refusal struct {
	Status int
	Text   string
}

func (r *Refusal) Error() string { return r.Text }

func refuse(status int, program, why string) error {
	return &Refusal{status, fmt.Sprintf("cannot run %s: %s", program, why)}
}

// findProgram returns the path to execute from within the app's folder. Any error is a [*Refusal].
func findProgram(app spec.App) (string, error) {
	name := app.Args[0]
	if err := checkFolder(app.Dir); err != nil {
		status := msg.StatusCannotRun
		if errors.Is(err, fs.ErrNotExist) {
			status = msg.StatusNotFound
		}
		return "", refuse(status, name, fmt.Sprintf("cannot enter the working directory %s: %v", app.Dir, err))
	}
	path, err := launcherSearch(app).find(name)
	if path == "" && err == nil {
		err = refuse(msg.StatusNotFound, name, whyMissing(app))
	}
	return path, err
}

func whyMissing(app spec.App) string {
	name := app.Args[0]
	if !strings.Contains(name, "/") {
		return "not found on PATH or in the working directory"
	}
	folder := filepath.Dir(name)
	if checkFolder(within(app.Dir, folder)) != nil {
		return "there is no directory " + folder
	}
	if app.Dir != "" && !filepath.IsAbs(name) {
		return "no such file in " + app.Dir
	}
	return "no such file"
}

func checkFolder(dir string) error {
	if dir == "" {
		return nil
	}
	return unix.Access(dir+"/.", unix.X_OK)
}

// ExplainExec says why a program that was found at fullPath did not start. The error is a [*Refusal], unless the host is
// short of something: then it wraps errno. ExplainExec may block if errno is ENOENT.
func ExplainExec(name, fullPath string, errno syscall.Errno) error {
	switch errno {
	case unix.EAGAIN, unix.EMFILE, unix.EBADF, unix.ENFILE, unix.ENOMEM, unix.ETOOMANYREFS, unix.ENOBUFS:
		return fmt.Errorf("cannot start %s: %w", name, errno)
	case unix.ENOENT:
		return refuse(msg.StatusCannotRun, name, "its interpreter is missing: "+missingInterpreter(fullPath))
	case unix.ENOEXEC:
		return refuse(msg.StatusCannotRun, name, "it is not a program for this kind of machine")
	default:
		return refuse(msg.StatusCannotRun, name, errno.Error())
	}
}

func missingInterpreter(path string) string {
	head := make([]byte, 256) // as much as Linux reads of the first line
	if file, err := os.Open(path); err == nil {
		n, _ := file.Read(head)
		head = head[:n]
		_ = file.Close()
	}
	line, _, _ := strings.Cut(string(head), "\n")
	command, isScript := strings.CutPrefix(line, "#!")
	switch {
	case !isScript:
		return "the dynamic loader that it was linked for"
	case strings.HasSuffix(command, "\r"):
		return strings.TrimSpace(command) + ` followed by \r, since the script has Windows line ends`
	default:
		return strings.TrimSpace(command)
	}
}

// Absolute returns the absolute name of a folder, or of the working directory for "". It keeps the symbolic links in the
// name, unless a .. after one leads elsewhere than it seems to. It may block.
func Absolute(dir string) string {
	full, _ := filepath.Abs(dir)
	if slices.Contains(strings.Split(dir, "/"), "..") {
		base := ""
		if !filepath.IsAbs(dir) {
			base, _ = unix.Getwd()
		}
		full, _ = filepath.EvalSymlinks(base + "/" + dir)
	}
	return cmp.Or(full, dir)
}
