package console

import (
	"fmt"
	"path/filepath"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
)

// CheckFiles sees that the output files of the first group, whose ranks run on those nodes, can be written.
// It empties none yet: a job that cannot start must not cost the user the last one's output.
// It may block, and is called before the loop runs.
func (c *Console) CheckFiles(nodes []int) error {
	if c.options.OutFile == "" && c.options.ErrFile == "" {
		return nil
	}
	for rank, node := range nodes {
		for stream := range msg.Streams {
			name := c.fileName(node, sourceID{msg.Proc{Rank: rank}, stream})
			if name == "" {
				continue
			}
			if err := check(name); err != nil {
				return fmt.Errorf("cannot write to %s: %w", name, err)
			}
			name = filepath.Clean(name)
			c.checked[name] = c.identify(name)
		}
	}
	return nil
}

// Begin empties the files of a rank that has started, which may never write anything.
func (c *Console) Begin(node int, proc msg.Proc) {
	for stream := range msg.Streams {
		c.fileFor(node, sourceID{proc, stream})
	}
}

// fileName returns "" for a stream that goes to no file.
func (c *Console) fileName(node int, id sourceID) string {
	pattern := c.options.OutFile
	if id.stream == msg.Stderr {
		pattern = c.options.ErrFile
	}
	if pattern == "" || !c.shows(id.proc) {
		return ""
	}
	return string(pattern.Append(nil, c.origin(node, id.proc)))
}

// fileFor returns the outlet of a stream's file, which it opens at its first use, or else the lookup that has to end first.
// Both are nil for a stream that goes to no file.
func (c *Console) fileFor(node int, id sourceID) (*outlet, *lookup) {
	name := c.fileName(node, id)
	if name == "" {
		return nil, nil
	}
	name = filepath.Clean(name)
	if c.files[name] == nil && c.lookups[name] == nil {
		if fileID, isChecked := c.checked[name]; isChecked {
			c.files[name] = c.openOutlet(name, fileID)
		} else {
			c.beginLookup(name)
		}
	}
	return c.files[name], c.lookups[name]
}

// openOutlet returns the outlet of stdout or stderr if that is the file, so that their lines never mix. Otherwise it
// makes an outlet, and has the file emptied.
func (c *Console) openOutlet(name string, id sys.FileID) *outlet {
	for stream, own := range c.standardIDs {
		if own.IsSame(id) {
			return c.standard[stream]
		}
	}
	isPassed := filepath.Dir(name) == "/dev/fd" || filepath.Dir(name) == "/proc/self/fd" // The caller has opened it as it saw fit.
	out := c.newOutlet(name, &file{name: name, slots: c.slots, emptied: isPassed}, merger{})
	out.beginBatch() // An empty batch opens the file.
	return out
}
