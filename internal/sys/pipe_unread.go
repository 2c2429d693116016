package sys

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// CountInPipe returns how many bytes are in a pipe, given either end. It returns 0 if that cannot be told.
func CountInPipe(end int) int {
	count, _ := unix.IoctlGetUint32(end, unix.TIOCINQ)
	return int(count)
}

// OpenReadEndOf returns a read end, in non-blocking mode, of the pipe that has that write end. It returns -1 if it cannot.
func OpenReadEndOf(writeEnd int) int {
	fd, err := unix.Open("/proc/self/fd/"+strconv.Itoa(writeEnd), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	return fd
}
