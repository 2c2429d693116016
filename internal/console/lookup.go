package console

import (
	"context"
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/ioloop"
)

// A lookup finds out, off the loop, whether the name of an output file leads to mpiexec's own stdout or stderr. Output
// for that name waits in it meanwhile. The waiting output earns no credit, so the nodes' windows bound it.
//
// Only names that [Console.CheckFiles] has not seen need one: those of spawned ranks, and of ranks that have moved.
type lookup struct {
	name     string
	waiting  []waitingOutput // They are in the order of their arrival.
	watchdog *ioloop.Timer
}

type waitingOutput struct {
	node   int
	output msg.Output
}

func (c *Console) beginLookup(name string) {
	l := &lookup{name: name}
	c.lookups[name] = l
	c.watchLookup(l)
	go func() {
		_ = c.slots.Acquire(context.Background(), 1) // It fails only if its context ends.
		id := c.identify(name)
		c.slots.Release(1)
		c.loop.Post(func() {
			if c.lookups[name] == l { // Otherwise it has been given up.
				c.endLookup(l, c.openOutlet(name, id))
			}
		})
	}()
}

// watchLookup gives up on a file whose lookup outlasts the console's patience, and drops the output for it.
func (c *Console) watchLookup(l *lookup) {
	l.watchdog.Stop()
	if c.patience < 0 {
		return
	}
	l.watchdog = c.loop.After(c.patience, func() {
		c.endLookup(l, &outlet{console: c, name: l.name, dropping: true})
	})
}

// endLookup gives a name its outlet, and lets the waiting output go on.
func (c *Console) endLookup(l *lookup, out *outlet) {
	l.watchdog.Stop()
	delete(c.lookups, l.name)
	c.files[l.name] = out
	for _, w := range l.waiting {
		c.Write(w.node, w.output)
	}
	if c.IsIdle() {
		c.listener.Idle()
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
