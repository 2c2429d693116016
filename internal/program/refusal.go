package program

import (
	"fmt"
	"path/filepath"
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

// whyMissing explains a search that has found no file of the name.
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

// missingInterpreter names what Linux could not find in order to run a file that exists.
func missingInterpreter(path string) string {
	command, isScript := interpreterLine(path)
	switch {
	case !isScript:
		return "the dynamic loader that it was linked for"
	case strings.HasSuffix(command, "\r"):
		return strings.TrimSpace(command) + ` followed by \r, since the script has Windows line ends`
	default:
		return strings.TrimSpace(command)
	}
}
