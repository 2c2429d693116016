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
	created bool
	kept    *descriptor // for a pipe or a device, whose reader would take a close for the end
}

// CreateFiles makes or empties the output files of the first group, whose ranks run on those nodes. It blocks.
func (c *Console) CreateFiles(nodes []int) error {
	if c.options.OutFile == "" && c.options.ErrFile == "" {
		return nil
	}
	for rank, node := range nodes {
		proc := msg.Proc{Rank: rank}
		for stream := range msg.Streams {
			name := c.fileName(c.origin(node, proc), stream)
			if name == "" || !c.shows(proc) {
				continue
			}
			if f, isFile := c.outletNamed(name).writer.(*file); isFile && !f.created {
				if err := f.write(nil, nil); err != nil {
					return fmt.Errorf("cannot write to %s: %w", name, err)
				}
			}
		}
	}
	return nil
}

func (c *Console) fileName(origin spec.Origin, stream msg.Stream) string {
	pattern := c.options.OutFile
	if stream == msg.Stderr {
		pattern = c.options.ErrFile
	}
	return string(pattern.Append(nil, origin))
}

func (c *Console) outletNamed(name string) *outlet {
	switch name = filepath.Clean(name); {
	case name == "/dev/stdout": // opening it anew would empty a file that the caller appends to
		return c.standard[msg.Stdout]
	case name == "/dev/stderr":
		return c.standard[msg.Stderr]
	case c.files[name] == nil:
		c.files[name] = c.newOutlet(name, &file{name: name, slots: c.slots}, merger{})
	}
	return c.files[name]
}

// fileFor returns nil for a stream that goes to no file.
func (c *Console) fileFor(origin spec.Origin, stream msg.Stream) *outlet {
	name := c.fileName(origin, stream)
	if name == "" {
		return nil
	}
	out := c.outletNamed(name)
	if f, isFile := out.writer.(*file); isFile && !c.writing[out] && !out.dropping && !f.created {
		out.beginBatch() // so that a spawned rank's file is emptied even if it writes nothing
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
	flags := unix.O_WRONLY | unix.O_CREAT | unix.O_APPEND | unix.O_CLOEXEC | unix.O_NOCTTY
	if !f.created {
		flags |= unix.O_TRUNC
		if err := os.MkdirAll(filepath.Dir(f.name), 0o777); err != nil {
			return -1, err
		}
	}
	f.created = true
	return unix.Open(f.name, flags, 0o666)
}
