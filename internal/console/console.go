// Package console is mpiexec's standard streams. It writes the ranks' output and Muster's own messages, and reads stdin.
//
// Lines of different ranks never mix. A reader that is slow holds up only its own stream, by withholding credit from
// the nodes. A rank's stream is a source, a file that output goes to is an outlet, and each outlet has a merger that
// joins its sources line by line.
//
// A [Console] and a [Stdin] belong to the event loop, and leave all that may block to goroutines: reads, writes, and looks
// at a file's name. The exceptions are [New], [Console.CheckFiles], [Console.NewStdin] and the first call of [Terminal],
// which are for before the loop runs.
package console

import (
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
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
	command  string // command is the name that starts its own lines.
	listener Listener
	options  spec.Output
	hostOf   func(node int) string
	start    time.Time

	standard [msg.Streams]*outlet // They are one outlet if both streams go to one file.
	files    map[string]*outlet   // files has the outlet of each name.
	slots    *semaphore.Weighted  // slots bounds the goroutines that use files at one time.
	routes   map[sourceID][]route

	standardIDs [msg.Streams]sys.FileID
	identify    func(name string) sys.FileID // identify may block. Tests replace it.
	checked     map[string]sys.FileID        // checked has what CheckFiles has learnt of each name.
	lookups     map[string]*lookup           // lookups has the names that wait for an outlet.

	owed     [msg.Streams]map[int]int // owed is the credit that each node has yet to get.
	backlog  [msg.Streams]int         // backlog counts the bytes behind the batches that are being written.
	writing  map[*outlet]bool
	patience time.Duration // patience is how long a reader may take nothing, or negative for no limit.
}

// A route leads one stream of one rank into one outlet.
type route struct {
	node int
	*outlet
	source *source
}

// New returns a console for a job that starts with that many ranks. It may block.
func New(loop *ioloop.Loop, command string, options spec.Output, hostOf func(node int) string, ranks int, listener Listener) *Console {
	return newOn([msg.Streams]int{unix.Stdout, unix.Stderr}, loop, command, options, hostOf, ranks, listener)
}

// newOn is New for any two descriptors as stdout and stderr.
func newOn(fds [msg.Streams]int, loop *ioloop.Loop, command string, options spec.Output, hostOf func(node int) string, ranks int, listener Listener) *Console {
	c := &Console{
		loop: loop, command: command, listener: listener, options: options, hostOf: hostOf, start: time.Now(),
		files: map[string]*outlet{}, slots: semaphore.NewWeighted(maxOpenFiles), routes: map[sourceID][]route{},
		owed: [...]map[int]int{{}, {}}, writing: map[*outlet]bool{}, patience: -1,
		standardIDs: [...]sys.FileID{sys.FileIDOf(fds[msg.Stdout]), sys.FileIDOf(fds[msg.Stderr])}, identify: sys.FileIDAt,
		checked: map[string]sys.FileID{}, lookups: map[string]*lookup{},
	}
	open := func(fd int, name string) *outlet {
		return c.newOutlet(name, &descriptor{fd: fd}, merger{terminal: term.IsTerminal(fd), shared: ranks > 1 && options.From == nil})
	}
	c.standard[msg.Stdout] = open(fds[msg.Stdout], "stdout")
	c.standard[msg.Stderr] = c.standard[msg.Stdout]
	if !c.standardIDs[msg.Stdout].IsSame(c.standardIDs[msg.Stderr]) {
		c.standard[msg.Stderr] = open(fds[msg.Stderr], "stderr")
	}
	for stream, out := range c.standard {
		out.carries[stream] = true
	}
	return c
}

// Threads returns how many reads and writes a job's console can have blocked at once, but for those to named pipes.
func Threads(what spec.Job) int {
	threads := int(msg.Streams)
	if what.Node.RelaysStdin(spec.Size(what.Apps)) {
		threads++
	}
	if what.Watch.Events != "" {
		threads++
	}
	if what.Output.OutFile != "" || what.Output.ErrFile != "" {
		threads += maxOpenFiles
	}
	return threads
}

// SharesOneFile reports whether stdout and stderr are one file, so that both streams are written through stdout.
func (c *Console) SharesOneFile() bool { return c.standard[msg.Stdout] == c.standard[msg.Stderr] }

// Write takes a piece of a rank's output from a node.
func (c *Console) Write(node int, output msg.Output) {
	if output.Stream >= msg.Streams {
		return
	}
	id, now := sourceID{output.Proc, output.Stream}, time.Now()
	routes, known := c.routes[id]
	if !known {
		file, lookup := c.fileFor(node, id)
		if lookup != nil {
			lookup.hold(node, output)
			return
		}
		routes = c.newRoutes(node, id, file)
		c.routes[id] = routes
	}
	if len(output.Data) == 0 {
		delete(c.routes, id)
	}
	for _, r := range routes {
		if len(output.Data) == 0 {
			r.merger.end(now, r.source)
		} else {
			r.merger.add(now, r.source, output.Data)
		}
		r.flush()
	}
	c.owed[output.Stream][node] += len(output.Data)
	c.repay(output.Stream, node)
}

// Abandon ends the streams of a node that is lost, so that their unfinished lines come out.
func (c *Console) Abandon(node int) {
	for id, routes := range c.routes {
		if len(routes) > 0 && routes[0].node == node {
			c.Write(node, msg.Output{Proc: id.proc, Stream: id.stream})
		}
	}
	for _, l := range c.lookups {
		l.abandon(node)
	}
}

// newRoutes leads a stream to its file, which may be nil, and to mpiexec's own stream as the options say.
func (c *Console) newRoutes(node int, id sourceID, file *outlet) []route {
	if !c.shows(id.proc) {
		return nil
	}
	origin := c.origin(node, id.proc)
	var outlets []*outlet
	if file != nil {
		file.carries[id.stream] = true
		outlets = append(outlets, file)
	}
	if file == nil || (c.options.Tee && file != c.standard[id.stream]) {
		outlets = append(outlets, c.standard[id.stream])
	}
	routes := make([]route, len(outlets))
	for i, out := range outlets {
		routes[i] = route{node, out, &source{sourceID: id, label: newLabel(c.options, origin, out.merger.terminal)}}
	}
	return routes
}

func (c *Console) shows(proc msg.Proc) bool {
	return c.options.From == nil || (proc.Group == 0 && c.options.From.Has(proc.Rank))
}

func (c *Console) origin(node int, proc msg.Proc) spec.Origin {
	return spec.Origin{Rank: proc.Rank, Group: proc.Group, Node: node, Host: c.hostOf(node), Start: c.start, Now: c.start}
}

// repay returns credit in lumps, and only while there is room for what it will bring.
func (c *Console) repay(stream msg.Stream, node int) {
	if owed := c.owed[stream][node]; owed >= msg.OutputWindow/4 && c.backlog[stream] < fullBacklog {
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

// lineTyped says that the terminal has echoed a line feed, and so has ended any prompt.
func (c *Console) lineTyped() {
	for _, out := range c.standard {
		if out.merger.terminal {
			out.merger.vacate(time.Now())
			out.flush()
		}
	}
}

// Say writes a line of Muster's own to stderr. It stays one line of text, whatever a rank or a user has put into it.
func (c *Console) Say(text string) {
	out := c.standard[msg.Stderr]
	out.merger.interject(time.Now(), []byte(c.command+": "+Printable(text)+"\n"))
	out.flush()
}

// Log is Say for a logger's finished lines, in text or JSON, which are dropped while stderr is far behind.
func (c *Console) Log(line []byte) {
	const mostBehind = 16 << 20
	if out := c.standard[msg.Stderr]; len(out.merger.ready) < mostBehind {
		out.merger.interject(time.Now(), []byte(PrintableJSON(string(line))))
		out.flush()
	}
}

// IsIdle reports whether nothing is being written, or waits to be.
func (c *Console) IsIdle() bool { return len(c.writing) == 0 && len(c.lookups) == 0 }

// LimitPatience has output dropped from now on once its reader has taken nothing for that long.
func (c *Console) LimitPatience(patience time.Duration) {
	if patience != c.patience {
		c.patience = patience
		for out := range c.writing {
			out.watchReader()
		}
		for _, l := range c.lookups {
			c.watchLookup(l)
		}
	}
}
