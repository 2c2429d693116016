package sys

import (
	"errors"
	"os"
	"slices"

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
	// A read that blocks keeps Go's monitor thread awake. Only a pipe is sure to share its flags with neither stdout nor a shell.
	if stat := new(unix.Stat_t); unix.Fstat(in, stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFIFO {
		_ = SetNonblocking(in) // It can be read either way.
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

// Withhold keeps children from inheriting a descriptor.
func Withhold(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETFD, unix.FD_CLOEXEC)
	return err
}

// InheritableDescriptors returns those above the standard streams that a child would inherit.
func InheritableDescriptors() ([]int, error) {
	open, err := NumbersIn("/proc/self/fd")
	return slices.DeleteFunc(open, func(fd int) bool {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		return fd <= unix.Stderr || err != nil || flags&unix.FD_CLOEXEC != 0
	}), err
}

// OpenNull opens /dev/null for reading.
func OpenNull() (int, error) {
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &os.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	return null, nil
}

// IsReadable reports whether a read would return at once. It leaves a socket's error for that read to find, which a peek would not.
func IsReadable(fd int) bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return ready > 0 || err != nil
}
