package ssh

import (
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// A shield keeps a login alive when a signal goes to mpiexec's whole process group, as those of the terminal and of
// timeout(1) do. mpiexec needs the login to tell the host of that signal, and the ranks need it while they save their work.
type shield struct {
	ownSession bool
	ignored    string           // the names of signals, for the shell's trap
	blocked    []syscall.Signal // an ssh that shares a master's connection catches these even if they were ignored
	endSignal  syscall.Signal   // ends the login, and lets an ssh at a prompt restore the terminal's echo
}

// chooseShield takes a login out of the group, unless it may have to ask a question, which only the terminal's foreground
// group can. In a new session there is no terminal to try, so a prompt cannot stop a job in the background either.
func chooseShield() shield {
	if !sys.IsInForeground() {
		return shield{ownSession: true, ignored: "INT QUIT TSTP", endSignal: unix.SIGTERM}
	}
	return shield{
		ignored:   "INT QUIT TSTP HUP TERM USR1 USR2",
		blocked:   []syscall.Signal{unix.SIGINT, unix.SIGHUP, unix.SIGTERM},
		endSignal: unix.SIGALRM,
	}
}

// command goes by way of a shell, because Go can have a child ignore a signal only by ignoring it too.
func (s shield) command(words []string) *exec.Cmd {
	script := "trap '' " + s.ignored + `; exec "$@"`
	command := exec.Command("/bin/sh", slices.Concat([]string{"-c", script, "sh"}, words)...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL, Setsid: s.ownSession}
	return command
}
