package console

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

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
