package sys

import "golang.org/x/sys/unix"

// ReadsLines reports whether a pseudo-terminal, given by its master, passes input on in whole lines.
func ReadsLines(master int) bool {
	settings, err := unix.IoctlGetTermios(master, unix.TCGETS)
	return err == nil && settings.Lflag&unix.ICANON != 0
}

// WantsInput reports whether a process is blocked in a read of a pseudo-terminal, or is editing a line on it. It cannot
// see a process that only polls. It reports true where it cannot tell.
func WantsInput(master int) bool {
	if !ReadsLines(master) {
		return true
	}
	slave, err := openSlave(master, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return true
	}
	defer unix.Close(slave)
	_, err = unix.Read(slave, nil) // Linux lets one reader in at a time, even for no bytes
	return err != nil
}

// InterruptTerminal sends SIGINT to the foreground process group of a pseudo-terminal.
func InterruptTerminal(master int) error {
	return unix.IoctlSetInt(master, unix.TIOCSIG, int(unix.SIGINT))
}

// ResizeTerminal sets the size of a pseudo-terminal.
func ResizeTerminal(master, rows, columns int) error {
	return unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(rows), Col: uint16(columns)})
}

func openSlave(master, flags int) (int, error) {
	slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, uintptr(flags|unix.O_NOCTTY|unix.O_CLOEXEC))
	if errno != 0 {
		return -1, errno
	}
	return int(slave), nil
}
