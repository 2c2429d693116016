package console

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// maxOpenFiles is how many regular files are written at one time.
const maxOpenFiles = 4

// A file is a writer to a name. A regular file is open only during a batch, so that files cost no descriptor a rank.
type file struct {
	name    string
	slots   *semaphore.Weighted
	emptied bool
	kept    *descriptor // for a pipe or a device, whose reader would take a close for the end
}

// CheckFiles sees that the output files of the first group, whose ranks run on those nodes, can be written.
// It empties none yet: a job that cannot start must not cost the user the last one's output.
func (c *Console) CheckFiles(nodes []int) error {
	if c.options.OutFile == "" && c.options.ErrFile == "" {
		return nil
	}
	for rank, node := range nodes {
		proc := msg.Proc{Rank: rank}
		for stream := range msg.Streams {
			if name := c.fileName(c.origin(node, proc), stream); name != "" && c.shows(proc) {
				if err := check(name); err != nil {
					return fmt.Errorf("cannot write to %s: %w", name, err)
				}
			}
		}
	}
	return nil
}

func check(name string) error {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil // opening a pipe would block, or show its reader the end
	}
	fd, err := create(name, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

// Begin empties the files of a rank that has started, which may never write anything.
func (c *Console) Begin(node int, proc msg.Proc) {
	for stream := range msg.Streams {
		if c.shows(proc) {
			c.fileFor(c.origin(node, proc), stream)
		}
	}
}

func (c *Console) fileName(origin spec.Origin, stream msg.Stream) string {
	pattern := c.options.OutFile
	if stream == msg.Stderr {
		pattern = c.options.ErrFile
	}
	return string(pattern.Append(nil, origin))
}

func (c *Console) openOutlet(name string) *outlet {
	if info, err := os.Stat(name); err == nil {
		for stream, own := range []*os.File{os.Stdout, os.Stderr} {
			if ownInfo, err := own.Stat(); err == nil && os.SameFile(info, ownInfo) {
				return c.standard[stream]
			}
		}
	}
	isPassed := filepath.Dir(name) == "/dev/fd" || filepath.Dir(name) == "/proc/self/fd" // the caller has opened it as it saw fit
	out := c.newOutlet(name, &file{name: name, slots: c.slots, emptied: isPassed}, merger{})
	out.beginBatch() // of nothing
	return out
}

// fileFor returns nil for a stream that goes to no file.
func (c *Console) fileFor(origin spec.Origin, stream msg.Stream) *outlet {
	name := c.fileName(origin, stream)
	if name == "" {
		return nil
	}
	name = filepath.Clean(name)
	out := c.files[name]
	if out == nil {
		out = c.openOutlet(name)
		c.files[name] = out
	}
	out.carries[stream] = true
	return out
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
	var stat unix.Stat_t
	opened := &descriptor{fd: fd, piece: len(batch)}
	if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		f.kept = opened
		return opened.write(batch, progress)
	}
	return cmp.Or(opened.write(batch, progress), unix.Close(fd)) // NFS reports a full disk at the close
}

func (f *file) open() (int, error) {
	if f.emptied {
		return create(f.name, 0)
	}
	f.emptied = true
	return create(f.name, unix.O_TRUNC)
}

func create(name string, flags int) (int, error) {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return -1, err
	}
	return unix.Open(name, flags|unix.O_WRONLY|unix.O_CREAT|unix.O_APPEND|unix.O_CLOEXEC|unix.O_NOCTTY, 0o666)
}
