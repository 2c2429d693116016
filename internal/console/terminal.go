package console

import (
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// Terminal says what the ranks of a job should see of mpiexec's terminal, as it is now.
func Terminal(what spec.Job) spec.Terminal {
	output := what.Output
	t := spec.Terminal{Stdin: term.IsTerminal(unix.Stdin), Stdout: (output.OutFile == "" || output.Tee) && term.IsTerminal(unix.Stdout)}
	t.Stderr = t.Stdout && output.OutFile == "" && output.ErrFile == "" && sameFile(os.Stdout, os.Stderr)
	fd := unix.Stdin
	if t.Stdout {
		fd = unix.Stdout
	}
	if columns, rows, err := term.GetSize(fd); err == nil && columns > 0 {
		// Room is left for the longest label, or a progress bar would wrap.
		host, _ := os.Hostname()
		label := output.Prefix.Append(nil, spec.Origin{Rank: spec.Size(what.Apps) - 1, Host: host})
		t.Rows, t.Columns = rows, max(columns-len(label), columns/2)
	}
	return t
}

// inForeground reports whether mpiexec may use the terminal on stdin.
func inForeground() bool { return sys.MayUseTerminal(unix.Stdin) }

// GetsCtrlC reports whether mpiexec is a command in the foreground of a terminal's session.
func GetsCtrlC() bool { return sys.IsInForeground() && !sys.LeadsSession() }
