package console

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// maxOpenFiles is how many regular files are written at one time.
const maxOpenFiles = 4

// A file is a writer to a name. A regular file is open only during a batch, so that files cost no descriptor a rank.
type file struct {
	name    string
	slots   *semaphore.Weighted
	emptied bool
	kept    *descriptor // A pipe or a device stays open, since its reader would take a close for the end.
}

func (f *file) write(batch []byte, progress *atomic.Int64) error {
	if f.kept != nil {
		return f.kept.write(batch, progress)
	}
	if err := f.slots.Acquire(context.Background(), 1); err != nil {
		return err
	}
	defer f.slots.Release(1)
	fd, err := f.open()
	if err != nil {
		return err
	}
	opened := &descriptor{fd: fd, piece: len(batch)}
	if sys.IsSpecialFile(fd) {
		f.kept = opened
		return opened.write(batch, progress)
	}
	return cmp.Or(opened.write(batch, progress), unix.Close(fd)) // NFS reports a full disk at the close.
}

func (f *file) open() (int, error) {
	empty := !f.emptied
	f.emptied = true
	return create(f.name, empty)
}

func create(name string, empty bool) (int, error) {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return -1, err
	}
	return sys.OpenToAppend(name, empty)
}

// check says why a file cannot be written. It makes the file, and empties nothing.
func check(name string) error {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil // Opening a pipe would block, or show its reader the end.
	}
	fd, err := create(name, false)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}
