// Package console is mpiexec's standard streams. It writes the ranks' output and Muster's own messages, and reads stdin.
//
// Lines of different ranks never mix. A reader that is slow holds up only the ranks that write to it. Output that has to be
// dropped is owned up to. A rank's stream is a source, a file that output goes to is an outlet, and each outlet has a
// merger that joins its sources line by line.
//
// A [Console] and a [Stdin] belong to the event loop. They leave all that may block to [Files] and [Input], whose real ones
// use goroutines. The exceptions are [SystemFiles], [SystemInput], [Console.CheckFiles] and the first call of [Terminal],
// which are for before the loop runs.
package console

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A Listener hears from a console. It must not call back into it.
type Listener interface {
	// Pace takes a [msg.Credit] or a [msg.HoldOutput] for a node.
	Pace(node int, order msg.Order)
	// WriteFailed says that output to the named place is being lost from now on.
	WriteFailed(name string, err error)
	// Idle says that all output so far has been written or dropped.
	Idle()
}

// Config is what a console needs.
type Config struct {
	Loop     loop.Loop
	Files    Files
	Listener Listener
	Command  string // Command is the name that starts its own lines.
	Options  spec.Output
	HostOf   func(node int) string
	Ranks    int  // Ranks is the size of the first group.
	Restarts bool // A rank whose output has ended may start again.
	// Panes show the terminals of ranks of the first group, in place of mpiexec's own streams.
	Panes map[int]Sink
}

// A Console is the output of one job.
type Console struct {
	config Config
	start  time.Time

	standard  [msg.Streams]*outlet // They are one outlet if both streams go to one file.
	files     outputFiles
	panes     map[int]*outlet
	routes    map[sourceID][]route
	credit    credit
	omissions omissions

	writing  map[*outlet]bool
	patience time.Duration // patience is how long a reader may take nothing, or negative for no limit.
}

// A route leads one stream of one rank into one outlet.
type route struct {
	*outlet
	source *source
}

// New returns a console that has written nothing.
func New(config Config) *Console {
	c := &Console{
		config: config, start: config.Loop.Now(), routes: map[sourceID][]route{}, credit: newCredit(config.Listener),
		writing: map[*outlet]bool{}, patience: -1,
	}
	c.files, c.panes = newOutputFiles(c), newPaneOutlets(c)
	options := config.Options
	open := func(stream msg.Stream, name string) *outlet {
		file := config.Files.Standard(stream)
		out := &outlet{console: c, name: name, sink: file.Sink, isStandard: true}
		out.merger = merger{terminal: file.IsTerminal, shared: config.Ranks > 1 && options.From == nil}
		out.holdsSources = options.From != nil || (!options.Tee && (options.OutFile != "" || options.ErrFile != ""))
		return out
	}
	c.standard[msg.Stdout] = open(msg.Stdout, "stdout")
	c.standard[msg.Stderr] = c.standard[msg.Stdout]
	if !config.Files.Standard(msg.Stdout).ID.IsSame(config.Files.Standard(msg.Stderr).ID) {
		c.standard[msg.Stderr] = open(msg.Stderr, "stderr")
	}
	for stream, out := range c.standard {
		out.carries[stream] = true
	}
	return c
}

// SharesOneFile reports whether stdout and stderr are one file, so that both streams are written through stdout.
func (c *Console) SharesOneFile() bool { return c.standard[msg.Stdout] == c.standard[msg.Stderr] }

// Write takes a piece of a rank's output from a node.
func (c *Console) Write(node int, output msg.Output) {
	if output.Stream >= msg.Streams {
		return
	}
	id, now := sourceID{output.Proc, output.Stream}, c.config.Loop.Now()
	routes, known := c.routes[id]
	if !known {
		file, lookup := c.files.outletFor(node, id)
		if lookup != nil {
			lookup.hold(node, output)
			return
		}
		if file == nil && len(output.Data) == 0 { // Most ranks of a large job write nothing.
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
			r.end(now, r.source)
		} else {
			r.add(now, r.source, output.Data)
		}
	}
	c.credit.earn(node, output.Stream, len(output.Data))
}

// Abandon ends the streams of a node that is lost, so that their unfinished lines come out.
func (c *Console) Abandon(node int) {
	for _, id := range slices.SortedFunc(maps.Keys(c.routes), sourceID.compare) {
		if routes := c.routes[id]; len(routes) > 0 && routes[0].source.node == node {
			c.Write(node, msg.Output{Proc: id.proc, Stream: id.stream})
		}
	}
	c.files.abandon(node)
}

// Restart is for when the nodes so far are done. New ones start with a whole window of credit.
func (c *Console) Restart() { c.credit.forgive() }

// newRoutes leads a stream to its file, which may be nil, and to its pane, or else to mpiexec's own stream as the options say.
func (c *Console) newRoutes(node int, id sourceID, file *outlet) []route {
	pane := c.paneOf(id.proc)
	if pane == nil && !c.shows(id.proc) {
		return nil
	}
	origin := c.origin(node, id.proc)
	var outlets []*outlet
	if file != nil {
		file.carries[id.stream] = true
		outlets = append(outlets, file)
	}
	if pane == nil && (file == nil || (c.config.Options.Tee && file != c.standard[id.stream])) {
		outlets = append(outlets, c.standard[id.stream])
	}
	routes, holds := make([]route, len(outlets)), new(int)
	for i, out := range outlets {
		routes[i] = route{out, &source{sourceID: id, node: node, holds: holds, label: newLabel(c.config.Options, origin, out.merger.terminal)}}
	}
	if pane != nil {
		routes = append(routes, route{pane, &source{sourceID: id, node: node, holds: holds}})
	}
	return routes
}

func (c *Console) shows(proc msg.Proc) bool {
	from := c.config.Options.From
	return from == nil || (proc.Group == 0 && from.Has(proc.Rank))
}

func (c *Console) origin(node int, proc msg.Proc) spec.Origin {
	return spec.Origin{Rank: proc.Rank, Group: proc.Group, Node: node, Host: c.config.HostOf(node), Start: c.start, Now: c.start}
}

// LineTyped says that the terminal has echoed a line feed, and so has ended any prompt.
func (c *Console) LineTyped() {
	for _, out := range c.standard {
		if out.merger.terminal {
			out.merger.vacate(c.config.Loop.Now())
			out.flush()
		}
	}
}

// Say writes a line of Muster's own to stderr. It stays one line of text, whatever a rank or a user has put into it.
func (c *Console) Say(text string) {
	c.standard[msg.Stderr].interject([]byte(c.config.Command + ": " + Printable(text) + "\n"))
}

// Log is Say for a logger's finished lines, in text or JSON, which are dropped while stderr is far behind.
func (c *Console) Log(line []byte) {
	const mostBehind = 16 << 20
	if out := c.standard[msg.Stderr]; len(out.merger.ready) < mostBehind {
		out.interject([]byte(PrintableJSON(string(line))))
	}
}

// IsIdle reports whether nothing is being written, or waits to be.
func (c *Console) IsIdle() bool { return len(c.writing) == 0 && len(c.files.lookups) == 0 }

func (c *Console) tellIfIdle() {
	if c.IsIdle() {
		c.config.Listener.Idle()
	}
}

// LimitPatience has output dropped from now on once its reader has taken nothing for that long.
func (c *Console) LimitPatience(patience time.Duration) {
	if patience == c.patience {
		return
	}
	c.patience = patience
	for _, out := range slices.SortedFunc(maps.Keys(c.writing), compareOutlets) {
		out.watchReader()
	}
	c.files.watchLookups()
}

// SayOmissions tells the user of any output that has been dropped, and of any long line that has been broken, since the last
// call. It is for the end, when the whole of it is known.
func (c *Console) SayOmissions() {
	for _, line := range c.omissions.take(c.patience) {
		c.Say(line)
	}
}
