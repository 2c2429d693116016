package sys

import (
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Open is [os.Open] for a file that is read at the start of every job. os.Open offers each file to Go's poller, which
// costs five more system calls and wakes a thread; the benchmark's launch-1 shows it.
func Open(name string) (*os.File, error) {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// rootFS is the real file tree.
type rootFS struct{}

func (rootFS) Open(name string) (fs.File, error)      { return Open("/" + name) }
func (rootFS) ReadLink(name string) (string, error)   { return os.Readlink("/" + name) }
func (rootFS) Stat(name string) (fs.FileInfo, error)  { return os.Stat("/" + name) }
func (rootFS) Lstat(name string) (fs.FileInfo, error) { return os.Lstat("/" + name) }

// ReadFile is here because [fs.ReadFile] would begin with a read of one byte, and a sysctl gives nothing to a second read.
func (rootFS) ReadFile(name string) ([]byte, error) {
	file, err := Open("/" + name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}
