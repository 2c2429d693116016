package console

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/muster/muster/internal/spec"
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

// inForeground reports whether mpiexec may use the terminal on stdin. One that does not control it is anyone's.
func inForeground() bool {
	group, err := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

// GetsCtrlC reports whether mpiexec is a command in the foreground of a terminal's session.
func GetsCtrlC() bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	group, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	session, _ := unix.Getsid(0)
	return err == nil && int(group) == unix.Getpgrp() && session != os.Getpid()
}

// A keyboard has the terminal on stdin pass on each key as it is, unechoed, for a rank whose own terminal does the rest.
// Ctrl-C is one of them, so that it spares the rest of a pipeline; Ctrl-Z and Ctrl-\ still send their signals.
// Any goroutine may use it.
type keyboard struct {
	mutex  sync.Mutex
	wanted bool
	saved  *unix.Termios // nil unless it is taken
}

// want says whether the keyboard is wanted, and takes it or gives it back accordingly.
func (k *keyboard) want(wanted bool) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.wanted = wanted
	k.adjust()
}

// retake is for when mpiexec may have come to the foreground.
func (k *keyboard) retake() {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.adjust()
}

func (k *keyboard) adjust() {
	if k.wanted == (k.saved != nil) || !inForeground() {
		return
	}
	settings := k.saved
	if k.saved = nil; k.wanted {
		var err error
		if k.saved, err = unix.IoctlGetTermios(unix.Stdin, unix.TCGETS); err != nil {
			k.saved = nil
			return
		}
		settings = new(*k.saved)
		settings.Lflag &^= unix.ICANON | unix.ECHO | unix.IEXTEN
		settings.Iflag &^= unix.ICRNL
		settings.Cc[unix.VMIN], settings.Cc[unix.VTIME], settings.Cc[unix.VINTR] = 1, 0, 0
	}
	_ = unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, settings) // fails only if the terminal is gone
}
