package sys

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A ReadWatch tells whether any process has read one of some files, however briefly. To run a program is to read it.
type ReadWatch struct{ fd int }

// WatchReads begins a watch, which the caller must stop. It leaves out the files that do not exist.
func WatchReads(paths ...string) (ReadWatch, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return ReadWatch{}, os.NewSyscallError("inotify_init1", err)
	}
	for _, path := range paths {
		if _, err := unix.InotifyAddWatch(fd, path, unix.IN_ACCESS); err != nil && !errors.Is(err, unix.ENOENT) {
			unix.Close(fd)
			return ReadWatch{}, &os.PathError{Op: "watch", Path: path, Err: err}
		}
	}
	return ReadWatch{fd}, nil
}

// Stop ends the watch, and reports whether there was a read. It may block.
func (w ReadWatch) Stop() bool {
	defer unix.Close(w.fd)
	n, _ := unix.Read(w.fd, make([]byte, unix.SizeofInotifyEvent+unix.NAME_MAX+1))
	return n > 0
}
