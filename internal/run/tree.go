package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// killWait is how long a host has to answer an order to kill. Closing its link has the same effect.
const killWait = 2 * time.Second

// A tree is the agents below mpiexec, or below another agent. It starts them, and routes messages to and from their nodes.
type tree struct {
	loop      *ioloop.Loop
	self      int    // the node of this process, or msg.Top
	from      string // " from HOST" in an agent, since a login that fails there may work from mpiexec's host
	cluster   spec.Cluster
	launchers *launchers
	up        func(node int, message any) // a report, msg.Lost or msg.Logged
	emptied   func()

	broadcast link.Broadcast

	routes   map[int]*branch // by node
	branches map[*branch]bool
	unbegun  []*branch   // to be started together
	parents  map[int]int // of each node that -fanout has placed; only mpiexec keeps these two
	children map[int]int // how many each has
	starts   context.Context
	cancel   context.CancelFunc
}

// A branch is an agent that this process starts, and all that lies beyond it.
type branch struct {
	*tree
	node    int
	host    spec.Host
	trunk   *trunk // nil while it is starting
	waiting []routed
	nodes   map[int]spec.Host // that are reached through it, its own included
}

type routed struct {
	node    int
	message any
}

func newTree(loop *ioloop.Loop, self int, cluster spec.Cluster, helpers *sys.Supervisor) *tree {
	t := &tree{
		loop: loop, self: self, cluster: cluster, launchers: &launchers{cluster: cluster, helpers: helpers},
		routes: map[int]*branch{}, branches: map[*branch]bool{}, parents: map[int]int{}, children: map[int]int{},
	}
	t.starts, t.cancel = context.WithCancel(context.Background())
	return t
}

// send passes a message down. The first for a node is its msg.Setup.
func (t *tree) send(node int, message any) {
	if setup, isSetup := message.(msg.Setup); isSetup {
		if t.self == msg.Top && t.cluster.Fanout > 0 && kindOf(setup.Host, t.cluster) == byShell {
			setup.Parent = t.adopt(node, setup.Parent)
			message = setup
		}
		t.route(node, setup)
	}
	b := t.routes[node]
	stop, isStop := message.(msg.Stop)
	switch {
	case b == nil: // it is lost, and the job is about to hear of that
	case b.trunk == nil && isStop:
		t.cancel()
		t.loop.Defer(func() { b.lose("its start was given up") })
	case b.trunk == nil:
		b.waiting = append(b.waiting, routed{node, message})
	default:
		b.trunk.send(node, message)
		if isStop && stop.Signal == unix.SIGKILL && node == b.node {
			t.loop.After(killWait, b.trunk.Abort)
		}
	}
}

// adopt returns a node's parent. The one wanted may be a host that an earlier spawn could not start, or may have taken
// the children of such a host.
func (t *tree) adopt(node, wanted int) (parent int) {
	hasRoom := func(node int) bool {
		return (node == t.self || t.routes[node] != nil) && t.children[node] < t.cluster.Fanout
	}
	if parent = wanted; !hasRoom(wanted) {
		others := append([]int{t.self}, slices.Sorted(maps.Keys(t.parents))...)
		parent = others[slices.IndexFunc(others, hasRoom)] // a leaf has
	}
	t.parents[node] = parent
	t.children[parent]++
	return parent
}

func (t *tree) forget(node int) {
	if parent, isPlaced := t.parents[node]; isPlaced {
		t.children[parent]--
	}
	delete(t.parents, node)
	delete(t.routes, node)
}

func (t *tree) route(node int, setup msg.Setup) {
	b := t.routes[setup.Parent]
	if setup.Parent == t.self {
		b = &branch{tree: t, node: node, host: setup.Host, nodes: map[int]spec.Host{}}
		if t.branches[b], t.unbegun = true, append(t.unbegun, b); len(t.unbegun) == 1 {
			t.loop.Defer(t.begin)
		}
	}
	if b == nil {
		t.loop.Defer(func() {
			t.up(node, msg.Lost{Cause: "cannot start " + setup.Host.Name + ": the host above it is lost", Behind: true})
		})
		return
	}
	t.routes[node], b.nodes[node] = b, setup.Host
}

func (t *tree) begin() {
	batches := map[launch.Launcher][]*branch{}
	for _, b := range t.unbegun {
		launcher := t.launchers.of(b.host)
		batches[launcher] = append(batches[launcher], b)
	}
	t.unbegun = nil
	for launcher, batch := range batches {
		hosts := make([]spec.Host, len(batch))
		for i, b := range batch {
			hosts[i] = b.host
		}
		go launcher.Start(t.starts, hosts, func(i int, l *link.Link, err error) { // close waits for what it has started
			t.loop.Post(func() { batch[i].started(l, err) })
		})
	}
}

func (b *branch) started(l *link.Link, err error) {
	if err != nil {
		b.lose(fmt.Sprintf("cannot start %s%s: %v", b.host.Name, b.from, err))
		return
	}
	b.trunk = &trunk{Link: l, broadcast: &b.broadcast}
	if l.Attach(b.loop, agentTypes(), b); !b.branches[b] {
		l.Abort()
		return
	}
	for _, r := range b.waiting {
		b.trunk.send(r.node, r.message)
	}
	b.waiting = nil
	l.Beat(b.cluster.HostTimeout)
}

// Received is part of [link.Handler].
func (b *branch) Received(received any) {
	node, message := b.trunk.receive(received)
	if message == nil || b.routes[node] != b {
		return
	}
	if _, isLost := message.(msg.Lost); isLost {
		b.forget(node)
		delete(b.nodes, node)
	}
	b.up(node, message)
}

// Closed is part of [link.Handler].
func (b *branch) Closed(err error) {
	if err == nil || errors.Is(err, io.EOF) {
		err = errors.New("its agent has ended")
	}
	b.lose(fmt.Sprintf("lost %s: %v", b.host.Name, err))
}

// lose is also the orderly end of a branch: the job pays no heed to the loss of a node that is done.
func (b *branch) lose(cause string) {
	if !b.branches[b] {
		return
	}
	delete(b.branches, b)
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(b.nodes)), func(node int) bool { return node == b.node })
	for _, node := range append([]int{b.node}, others...) { // it is the one to be named
		b.forget(node)
		b.up(node, msg.Lost{Cause: cause, Behind: node != b.node})
	}
	if len(b.branches) == 0 {
		b.emptied()
	}
}

// isFlushed reports whether all that has been sent has left this process.
func (t *tree) isFlushed() bool {
	for b := range t.branches {
		if b.trunk != nil && !b.trunk.IsFlushed() {
			return false
		}
	}
	return true
}

// hangUp closes every link, for when the job is done.
func (t *tree) hangUp() {
	for b := range t.branches {
		if b.trunk != nil {
			b.trunk.Close()
		} else {
			b.lose("its start was given up")
		}
	}
}

// successor hangs up, and returns an empty tree that has taken over the launchers and the listeners.
func (t *tree) successor() *tree {
	next := newTree(t.loop, t.self, t.cluster, t.launchers.helpers)
	next.launchers, next.up, next.emptied = t.launchers, t.up, t.emptied
	t.up, t.emptied = func(int, any) {}, func() {}
	t.hangUp()
	t.cancel()
	return next
}

// close is for when the loop has stopped. It blocks.
func (t *tree) close() {
	t.cancel()
	t.launchers.close()
}
