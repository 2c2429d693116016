package sys

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Pipe returns the ends of a pipe, both in blocking mode.
func Pipe() (reading, writing int, err error) { return pipe(0) }

// NonblockingPipe returns the ends of a pipe, both in non-blocking mode.
func NonblockingPipe() (reading, writing int, err error) { return pipe(unix.O_NONBLOCK) }

func pipe(flags int) (reading, writing int, err error) {
	var ends [2]int
	err = unix.Pipe2(ends[:], unix.O_CLOEXEC|flags)
	return ends[0], ends[1], err
}

// SetNonblocking puts one end of a new pipe in non-blocking mode. It clears any other flag, and so takes one system call.
func SetNonblocking(end int) error {
	_, err := unix.FcntlInt(uintptr(end), unix.F_SETFL, unix.O_NONBLOCK)
	return err
}

// LeftInPipe returns what a non-blocking pipe holds now.
func LeftInPipe(reading int) []byte {
	const capacity = 64 << 10
	data := make([]byte, capacity)
	size, _ := unix.Read(reading, data)
	return data[:max(size, 0)]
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
