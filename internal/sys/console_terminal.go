package sys

import (
	"os"

	"golang.org/x/sys/unix"
)

// MayUseTerminal reports whether this process is in the foreground of a terminal. One that does not control this process
// is anyone's.
func MayUseTerminal(fd int) bool {
	group, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

// LeadsSession reports whether this process is the leader of its session.
func LeadsSession() bool {
	session, _ := unix.Getsid(0) // It cannot fail for the caller.
	return session == os.Getpid()
}

// PassesKeys reports whether a terminal passes on each key as it comes, as it does for a pager or an editor.
func PassesKeys(fd int) bool {
	settings, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil && settings.Lflag&unix.ICANON == 0
}

// TakeKeys has a terminal pass on each key as it is, without an echo. Ctrl-C is one of those keys, but Ctrl-Z and Ctrl-\
// still send their signals. It returns a function that undoes this, or nil if there is no terminal. Neither waits for output.
func TakeKeys(fd int) (giveBack func()) {
	saved, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return nil
	}
	settings := *saved
	settings.Lflag &^= unix.ICANON | unix.ECHO | unix.IEXTEN
	settings.Iflag &^= unix.ICRNL
	settings.Cc[unix.VMIN] = 1
	settings.Cc[unix.VTIME] = 0
	settings.Cc[unix.VINTR] = 0
	// Setting the modes fails only if the terminal is gone.
	_ = unix.IoctlSetTermios(fd, unix.TCSETS, &settings)
	return func() { _ = unix.IoctlSetTermios(fd, unix.TCSETS, saved) }
}

// ForbidTerminalStops blocks SIGTTIN on the calling thread, which must be locked. Its read of a terminal from the
// background then fails with EIO, and does not stop the process. The rest of the thread's mask stays as it is.
func ForbidTerminalStops() {
	var blocked unix.Sigset_t
	blocked.Val[0] = 1 << (unix.SIGTTIN - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, nil) // It fails only for a bad argument.
}
