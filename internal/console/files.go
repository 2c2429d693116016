package console

import (
	"fmt"
	"path/filepath"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
)

// outputFiles are the outlets of -outfile-pattern and -errfile-pattern, by their cleaned names.
type outputFiles struct {
	console *Console
	outlets map[string]*outlet
	checked map[string]checkedFile
	lookups map[string]*lookup // lookups has the names that wait for an outlet.

	hasSpawned bool // So more streams may come than CheckFiles has counted.
}

// A checkedFile is what CheckFiles has learnt of a name.
type checkedFile struct {
	id      sys.FileID
	streams int // that go to it
}

func newOutputFiles(c *Console) outputFiles {
	return outputFiles{console: c, outlets: map[string]*outlet{}, checked: map[string]checkedFile{}, lookups: map[string]*lookup{}}
}

// CheckFiles sees that the output files of the first group, whose ranks run on those nodes, can be written.
// It empties none yet: a job that cannot start must not cost the user the last one's output.
// It may block, and is called before the loop runs.
func (c *Console) CheckFiles(nodes []int) (err error) {
	if c.config.Options.OutFile == "" && c.config.Options.ErrFile == "" {
		return nil
	}
	for rank, node := range nodes {
		for stream := range msg.Streams {
			name := c.files.nameFor(node, sourceID{msg.Proc{Rank: rank}, stream})
			if name == "" {
				continue
			}
			file, isChecked := c.files.checked[name]
			if !isChecked {
				file.id, err = c.config.Files.Check(name)
			}
			if err != nil {
				return fmt.Errorf("cannot write to %s: %w", name, err)
			}
			file.streams++
			c.files.checked[name] = file
		}
	}
	return nil
}

// Begin empties the files of a rank that has started, which may never write anything.
func (c *Console) Begin(node int, proc msg.Proc) {
	if proc.Group > 0 && !c.files.hasSpawned {
		c.files.hasSpawned = true
		for _, out := range c.files.outlets {
			out.expected = 0
		}
	}
	for stream := range msg.Streams {
		c.files.outletFor(node, sourceID{proc, stream})
	}
}

// EndFiles is for when no more output can come. It closes each named pipe once that has had all of its own, since one reader
// may take several in turn.
func (c *Console) EndFiles() {
	for _, out := range c.files.outlets {
		if out.holdsSources && !out.isStandard {
			out.isEnding = true
			out.flush()
		}
	}
}

// nameFor returns "" for a stream that goes to no file.
func (f *outputFiles) nameFor(node int, id sourceID) string {
	c := f.console
	pattern := c.config.Options.OutFile
	if id.stream == msg.Stderr {
		pattern = c.config.Options.ErrFile
	}
	if pattern == "" || !c.shows(id.proc) {
		return ""
	}
	return filepath.Clean(string(pattern.Append(nil, c.origin(node, id.proc))))
}

// outletFor returns the outlet of a stream's file, which it opens at its first use, or else the lookup that has to end first.
// Both are nil for a stream that goes to no file.
func (f *outputFiles) outletFor(node int, id sourceID) (*outlet, *lookup) {
	name := f.nameFor(node, id)
	if name == "" {
		return nil, nil
	}
	if f.outlets[name] == nil && f.lookups[name] == nil {
		if file, isChecked := f.checked[name]; isChecked {
			f.outlets[name] = f.open(name, file)
		} else {
			f.beginLookup(name)
		}
	}
	return f.outlets[name], f.lookups[name]
}

// open returns the outlet of stdout or stderr if that is the file, so that their lines never mix. Otherwise it makes an
// outlet, and has the file emptied.
func (f *outputFiles) open(name string, file checkedFile) *outlet {
	c := f.console
	for stream := range msg.Streams {
		if c.config.Files.Standard(stream).ID.IsSame(file.id) {
			return c.standard[stream]
		}
	}
	// Regular files are paced together, since they are as slow as their disk.
	out := &outlet{console: c, name: name, sink: c.config.Files.Open(name, file.id), holdsSources: file.id.IsSpecial}
	if file.id.IsSpecial && !c.config.Restarts && !f.hasSpawned {
		out.expected = file.streams
	}
	out.beginBatch() // An empty batch opens the file.
	return out
}
