// Package console writes the ranks' output, and Muster's own messages, to mpiexec's stdout and stderr.
//
// Lines of different ranks never mix. A reader that is slow holds up only its own stream, by withholding credit from
// the nodes. Everything here belongs to the event loop; the writes, which may block, are made by goroutines.
package console

import (
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/ioloop"
)

// A Listener hears from a console. It must not call back into it.
type Listener interface {
	// Credit lets a node send more of a stream.
	Credit(node int, stream msg.Stream, bytes int)
	// WriteFailed says that output to the named place is being lost from now on.
	WriteFailed(name string, err error)
	// Idle says that all output so far has been written or dropped.
	Idle()
}

// A Console is the output of one job.
type Console struct {
	loop     *ioloop.Loop
	listener Listener
	standard [msg.Streams]*outlet // the same twice if both streams go to one file
	sources  map[sourceID]*source
	owed     [msg.Streams]map[int]int // credit, by node
	busy     int                      // outlets that are writing
	patience time.Duration            // for a reader that takes nothing; negative for no limit
}

// New returns a console for a job that starts with that many ranks.
func New(loop *ioloop.Loop, ranks int, listener Listener) *Console {
	c := &Console{
		loop: loop, listener: listener, sources: map[sourceID]*source{}, patience: -1,
		owed: [...]map[int]int{{}, {}},
	}
	open := func(fd int, name string) *outlet {
		return c.newOutlet(fd, name, merger{terminal: term.IsTerminal(fd), shared: ranks > 1})
	}
	c.standard[msg.Stdout] = open(1, "stdout")
	c.standard[msg.Stderr] = c.standard[msg.Stdout]
	if !sameFile(os.Stdout, os.Stderr) {
		c.standard[msg.Stderr] = open(2, "stderr")
	}
	return c
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Write takes a piece of a rank's output from a node.
func (c *Console) Write(node int, output msg.Output) {
	id, out := sourceID{output.Proc, output.Stream}, c.standard[output.Stream]
	s := c.sources[id]
	if len(output.Data) == 0 {
		if s != nil {
			delete(c.sources, id)
			out.merger.end(time.Now(), s)
			out.flush()
		}
		return
	}
	if s == nil {
		s = &source{sourceID: id}
		c.sources[id] = s
	}
	out.merger.add(time.Now(), s, output.Data)
	out.flush()
	c.owed[output.Stream][node] += len(output.Data)
	c.repay(output.Stream, node)
}

// repay returns credit in lumps, and only while there is room for what it will bring.
func (c *Console) repay(stream msg.Stream, node int) {
	if owed := c.owed[stream][node]; owed >= msg.OutputWindow/4 && !c.standard[stream].isFull() {
		delete(c.owed[stream], node)
		c.listener.Credit(node, stream, owed)
	}
}

func (c *Console) repayAll() {
	for stream := range msg.Streams {
		for node := range c.owed[stream] {
			c.repay(stream, node)
		}
	}
}

// Say writes a line of Muster's own to stderr. It stays one line of text, whatever a rank or a user has put into it.
func (c *Console) Say(text string) {
	out := c.standard[msg.Stderr]
	out.merger.interject(time.Now(), []byte("mpiexec: "+Printable(text)+"\n"))
	out.flush()
}

// Log is Say for a logger's finished lines, which are dropped while stderr is far behind.
func (c *Console) Log(line []byte) {
	const mostBehind = 16 << 20
	if out := c.standard[msg.Stderr]; len(out.merger.ready) < mostBehind {
		out.merger.interject(time.Now(), line)
		out.flush()
	}
}

// Printable spells out control characters, and replaces bytes that are not UTF-8.
func Printable(text string) string {
	var printable strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			printable.WriteRune(r)
		} else {
			printable.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return printable.String()
}

// IsIdle reports whether nothing is being written.
func (c *Console) IsIdle() bool { return c.busy == 0 }

// LimitPatience has output dropped from now on once its reader has taken nothing for that long.
func (c *Console) LimitPatience(patience time.Duration) {
	if patience != c.patience {
		c.patience = patience
		for _, out := range c.standard {
			out.watchReader()
		}
	}
}
