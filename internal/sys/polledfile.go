package sys

import (
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A PolledFile reads and writes a pipe or a socket without telling Go's scheduler, which would wake its monitor thread for
// each message. In the benchmark's pool, that thread took over a third of the server's CPU time.
type PolledFile struct {
	io.Closer
	raw syscall.RawConn
}

// Polled takes a file that is in non-blocking mode, and stays so.
func Polled(file *os.File) PolledFile {
	raw, _ := file.SyscallConn() // It fails only for a nil file.
	return PolledFile{file, raw}
}

func (f PolledFile) Read(buffer []byte) (int, error) {
	n, err := transfer(f.raw.Read, unix.SYS_READ, buffer)
	if n == 0 && err == nil && len(buffer) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (f PolledFile) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		n, err = transfer(f.raw.Write, unix.SYS_WRITE, data[written:])
		written += n
	}
	return written, err
}

// transfer makes a read or a write, and makes it again each time that the poller finds the file ready.
func transfer(whenReady func(func(fd uintptr) bool) error, call uintptr, data []byte) (int, error) {
	var n uintptr
	var errno unix.Errno
	err := whenReady(func(fd uintptr) (isDone bool) {
		n, _, errno = unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
		return errno != unix.EAGAIN
	})
	switch {
	case err != nil: // No deadline is ever set.
		return 0, os.ErrClosed
	case errno != 0:
		return 0, errno
	}
	return int(n), nil
}
