package console

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// A regularFile is open only during a batch, so that files cost no descriptor a rank.
type regularFile struct {
	name    string
	slots   *semaphore.Weighted
	emptied bool
}

func (f *regularFile) write(batch []byte, progress *atomic.Int64) error {
	if err := f.slots.Acquire(context.Background(), 1); err != nil {
		return err
	}
	defer f.slots.Release(1)
	fd, err := create(f.name, !f.emptied)
	if err != nil {
		return err
	}
	f.emptied = true
	opened := &descriptor{fd: fd, piece: len(batch)}
	return cmp.Or(opened.write(batch, progress), unix.Close(fd)) // NFS reports a full disk at the close.
}

func create(name string, empty bool) (int, error) {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return -1, err
	}
	return sys.OpenToAppend(name, empty)
}

// A specialFile is a pipe or a device. It stays open, since its reader would take a close for the end. It takes no slot,
// since it may wait for a reader that waits for another.
type specialFile struct {
	name     string
	opened   *descriptor // is nil until the first batch
	isClosed bool
}

func (f *specialFile) write(batch []byte, progress *atomic.Int64) error {
	if f.isClosed {
		return errors.New("it was closed when the ranks that had that name ended; put %g in the pattern for spawned ranks")
	}
	if f.opened == nil {
		fd, err := sys.OpenToAppend(f.name, false)
		if err != nil {
			return err
		}
		f.opened = &descriptor{fd: fd}
	}
	return f.opened.write(batch, progress)
}

func (f *specialFile) close() {
	if f.opened != nil && !f.isClosed {
		f.isClosed = true
		sys.Close(f.opened.fd)
	}
}
