package console

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
)

// A lookup finds out, off the loop, whether the name of an output file leads to mpiexec's own stdout or stderr. Output
// for that name waits in it meanwhile. The waiting output earns no credit, so the nodes' windows bound it.
//
// Only names that [Console.CheckFiles] has not seen need one: those of spawned ranks, and of ranks that have moved.
type lookup struct {
	name     string
	waiting  []waitingOutput // They are in the order of their arrival.
	watchdog loop.Timer
}

type waitingOutput struct {
	node   int
	output msg.Output
}

func (f *outputFiles) beginLookup(name string) {
	l := &lookup{name: name}
	f.lookups[name] = l
	f.watchLookup(l)
	f.console.config.Files.Identify(name, func(id sys.FileID) {
		if f.lookups[name] == l { // Otherwise it has been given up.
			f.endLookup(l, f.open(name, checkedFile{id: id}))
		}
	})
}

func (f *outputFiles) watchLookups() {
	for _, name := range slices.Sorted(maps.Keys(f.lookups)) {
		f.watchLookup(f.lookups[name])
	}
}

// watchLookup gives up on a file whose lookup outlasts the console's patience, and drops the output for it.
func (f *outputFiles) watchLookup(l *lookup) {
	c := f.console
	l.watchdog.Stop()
	if c.patience < 0 {
		return
	}
	l.watchdog = c.config.Loop.After(c.patience, func() {
		f.endLookup(l, &outlet{console: c, name: l.name, failure: errGivenUp})
	})
}

// endLookup gives a name its outlet, and lets the waiting output go on.
func (f *outputFiles) endLookup(l *lookup, out *outlet) {
	l.watchdog.Stop()
	delete(f.lookups, l.name)
	f.outlets[l.name] = out
	for _, w := range l.waiting {
		f.console.Write(w.node, w.output)
	}
	f.console.tellIfIdle()
}

func (f *outputFiles) abandon(node int) {
	for _, l := range f.lookups {
		l.abandon(node)
	}
}

// hold keeps a copy of a piece of output until the lookup ends.
func (l *lookup) hold(node int, output msg.Output) {
	output.Data = slices.Clone(output.Data)
	l.waiting = append(l.waiting, waitingOutput{node, output})
}

// abandon adds an end to each waiting stream of a node that is lost.
func (l *lookup) abandon(node int) {
	isOpen := map[sourceID]bool{}
	for _, w := range l.waiting {
		if w.node == node {
			isOpen[sourceID{w.output.Proc, w.output.Stream}] = len(w.output.Data) > 0
		}
	}
	for id, open := range isOpen {
		if open {
			l.hold(node, msg.Output{Proc: id.proc, Stream: id.stream})
		}
	}
}
