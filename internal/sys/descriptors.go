package sys

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Close closes descriptors. Linux frees each of them whatever close returns, so there is no error.
func Close(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}

// Duplicate returns a copy of a descriptor, above the standard streams, that children do not inherit.
func Duplicate(fd int) (int, error) {
	return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
}

// CountDescriptors returns how many descriptors this process has open, or 0 if /proc does not say.
func CountDescriptors() int {
	open, _ := NumbersIn("/proc/self/fd")
	return len(open)
}

// GrowDescriptorTable makes room for size descriptors in one step. Left alone, Linux doubles the table again and again,
// and in a process with threads each time waits some milliseconds for an RCU grace period. It blocks for one such period.
func GrowDescriptorTable(size int) {
	if fd, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, size-1); err == nil {
		Close(fd)
	}
}

// HungUp reports whether no process has the other end of a pipe or a pseudo-terminal open.
func HungUp(fd int) bool {
	polled := []unix.PollFd{{Fd: int32(fd)}}
	n, _ := unix.Poll(polled, 0)
	return n > 0 && polled[0].Revents&unix.POLLHUP != 0
}

// OtherEnd takes an end of a pipe or the master of a pseudo-terminal, and returns the name that [OpenFiles] gives the
// other end. The name is empty if the descriptor is not open.
func OtherEnd(fd int) (name string, isTerminal bool) {
	if number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN); err == nil {
		return fmt.Sprint("/dev/pts/", number), true
	}
	var pipe unix.Stat_t
	if unix.Fstat(fd, &pipe) != nil {
		return "", false
	}
	return fmt.Sprintf("pipe:[%d]", pipe.Ino), false
}

// WithholdSocket keeps children from inheriting a descriptor, if it is a socket and not a standard stream.
func WithholdSocket(fd int) {
	var stat unix.Stat_t
	if fd > unix.Stderr && unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFSOCK {
		unix.CloseOnExec(fd)
	}
}

// TakeStdio moves stdin and stdout to descriptors that children do not inherit, and leaves /dev/null in their place.
func TakeStdio() (stdin, stdout *os.File, err error) {
	in, inErr := Duplicate(unix.Stdin)
	out, outErr := Duplicate(unix.Stdout)
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, nil, err
	}
	if err := replaceWithNull(unix.Stdin, unix.Stdout); err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(in), "link"), os.NewFile(uintptr(out), "link"), nil
}

// EndStdout shows the reader of stdout its end, and leaves /dev/null in its place.
func EndStdout() error { return replaceWithNull(unix.Stdout) }

func replaceWithNull(fds ...int) error {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(null)
	for _, fd := range fds {
		if err := unix.Dup3(null, fd, 0); err != nil {
			return err
		}
	}
	return nil
}

// SocketPair returns the two ends of a Unix stream socket, both in non-blocking mode.
func SocketPair() (one, other *os.File, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(ends[0]), "socket"), os.NewFile(uintptr(ends[1]), "socket"), nil
}
