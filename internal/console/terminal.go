package console

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// terminals says which standard streams are a terminal. It asks only once, since a question about a file in a shared
// folder may block.
var terminals = sync.OnceValue(func() spec.Terminal {
	t := spec.Terminal{Stdin: term.IsTerminal(unix.Stdin), Stdout: term.IsTerminal(unix.Stdout)}
	t.Stderr = t.Stdout && sys.FileIDOf(unix.Stdout).IsSame(sys.FileIDOf(unix.Stderr))
	return t
})

// Terminal says what the ranks of a job should see of mpiexec's terminal, with the size that it has now. Only its first
// call may block.
func Terminal(what spec.Job) spec.Terminal {
	output, t := what.Output, terminals()
	t.Stdout = t.Stdout && (output.OutFile == "" || output.Tee)
	t.Stderr = t.Stderr && output.OutFile == "" && output.ErrFile == ""
	if !t.Stdin && !t.Stdout {
		return t
	}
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
