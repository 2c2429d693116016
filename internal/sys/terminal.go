package sys

import (
	"errors"

	"golang.org/x/sys/unix"
)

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

// A TerminalMode says how much of a terminal's work a pseudo-terminal does, and how much it leaves to the one that shows it.
type TerminalMode int

// These are the modes.
const (
	// PassiveTerminal neither echoes nor adds carriage returns to the output.
	PassiveTerminal TerminalMode = iota
	// EchoingTerminal echoes, and has the keys of this process's stdin for erasing, interrupting and so on.
	EchoingTerminal
	// WholeTerminal has the system's usual settings. It is for a terminal in raw mode to show.
	WholeTerminal
)

// OpenTerminal opens a pseudo-terminal whose master is in non-blocking mode.
func OpenTerminal(rows, columns int, mode TerminalMode) (master, slave int, err error) {
	master, err = unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return -1, -1, err
	}
	err = errors.Join(setModes(master, mode), ResizeTerminal(master, rows, columns), unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	if err == nil {
		slave, err = openSlave(master, unix.O_RDWR)
	}
	if err != nil {
		Close(master)
		return -1, -1, err
	}
	return master, slave, nil
}

func setModes(master int, mode TerminalMode) error {
	settings, err := unix.IoctlGetTermios(master, unix.TCGETS)
	if err != nil {
		return err
	}
	settings.Iflag |= unix.IUTF8
	switch mode {
	case PassiveTerminal:
		settings.Oflag &^= unix.OPOST
		settings.Lflag &^= unix.ECHO
	case EchoingTerminal:
		settings.Oflag &^= unix.OPOST
		if users, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS); err == nil {
			settings.Cc = users.Cc
		}
	}
	return unix.IoctlSetTermios(master, unix.TCSETS, settings)
}

// ControllingTerminal is the name by which a process opens its own terminal, whatever its standard streams are.
const ControllingTerminal = "/dev/tty"

// IsInForeground reports whether this process has a controlling terminal, and is in its foreground process group.
func IsInForeground() bool {
	terminal, err := unix.Open(ControllingTerminal, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	group, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
