package sys

import (
	"errors"

	"golang.org/x/sys/unix"
)

// PeekInput is a read of a pipe or a stream socket that leaves the bytes there. It reports false for any other kind of file.
func PeekInput(fd int, buffer []byte) (n int, canPeek bool, err error) {
	n, _, err = unix.Recvfrom(fd, buffer, unix.MSG_PEEK)
	if !errors.Is(err, unix.ENOTSOCK) {
		return n, true, err
	}
	var copied [2]int
	if unix.Pipe2(copied[:], unix.O_CLOEXEC) != nil {
		return 0, false, nil
	}
	defer Close(copied[:]...)
	count, err := unix.Tee(fd, copied[1], len(buffer), 0)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) {
		return 0, false, nil
	}
	if count <= 0 {
		return 0, true, err
	}
	n, err = unix.Read(copied[0], buffer[:count])
	return n, true, err
}

// SkipInput takes bytes that [PeekInput] has shown. It does not wait for any that another reader has taken meanwhile.
func SkipInput(fd, count int) {
	if count = min(count, CountInPipe(fd)); count > 0 {
		_, _ = unix.Read(fd, make([]byte, count)) // They are there.
	}
}
