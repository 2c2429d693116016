package run

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/spec"
)

// progressEvery is how often a terminal is told of a launch that takes its time.
const progressEvery = 2 * time.Second

// hosts is a run's side of its nodes on other hosts.
type hosts struct {
	tree     *tree        // nil until there is one
	shells   []int        // the nodes that a remote shell starts, in that order: a heap of the tree's shape
	places   map[int]int  // of each of those nodes in it
	setUp    map[int]bool // by node
	starting map[int]bool // of those, the ones not yet heard from
}

// order passes an order on, and first brings its node into being.
func (r *run) order(index int, order msg.Order) {
	if r.driver.Job.Host(index).Local {
		r.localNode(index).Obey(order)
		return
	}
	if _, isLaunch := order.(msg.Launch); isLaunch && !r.setUp[index] {
		r.startAgent(index)
	}
	r.tree.send(index, order)
}

// forgetNodes makes way for those of the next attempt.
func (r *run) forgetNodes() {
	clear(r.nodes)
	r.process.Renew()
	r.names.forget()
	r.stdin.Restart()
	if r.tree != nil {
		r.tree = r.tree.successor()
		r.shells, r.isFlushed = nil, r.tree.isFlushed
		clear(r.places)
		clear(r.setUp)
		clear(r.starting)
	}
}

func (r *run) localNode(index int) *node.Node {
	if r.nodes[index] == nil {
		host := r.driver.Job.Host(index)
		options := r.optionsFor(host)
		options.Index, options.SharesHost = index, len(r.nodes) > 0
		if host.Name != r.process.Hostname && host.Name != "localhost" { // it poses as that host
			options.Name = host.Name
		}
		log := r.log.Named(fmt.Sprintf("node%d", index))
		var made *node.Node
		made = r.process.NewNode(ownJob(), options, log, func(report msg.Report) {
			if r.nodes[index] == made { // and not one of an earlier attempt
				r.reported(index, report)
			}
		})
		r.nodes[index] = made
	}
	return r.nodes[index]
}

func (r *run) optionsFor(host spec.Host) spec.Node {
	options := r.what.Node
	options.Placement = *cmp.Or(host.Placement, &options.Placement)
	return options
}

func (r *run) startAgent(index int) {
	cluster := r.what.Cluster
	if r.tree == nil {
		r.process.ReserveLoginThreads()
		r.tree, r.setUp, r.starting = newTree(r.loop, msg.Top, cluster, r.process.Parent.Helpers), map[int]bool{}, map[int]bool{}
		r.tree.up, r.tree.emptied, r.places = r.heard, r.leaveIfDone, map[int]int{}
		r.isFlushed = r.tree.isFlushed
		if term.IsTerminal(unix.Stderr) {
			r.loop.After(progressEvery, func() { r.showProgress(0) })
		}
	}
	host := r.driver.Job.Host(index)
	setup := msg.Setup{
		Job: ownJob(), Parent: msg.Top, Host: host, Node: r.optionsFor(host), Cluster: cluster, Log: r.what.Log,
		Inherited: hostVariables(os.Environ(), r.what.Node.Scheduler),
	}
	setup.Node.Singleton, setup.Node.HelperAtTop = nil, !cluster.NoShip && pmix.FindHelper(false) != ""
	if !cluster.Hybrid {
		setup.Dir, _ = os.Getwd() // one that has been removed is no use on another host either
	}
	if cluster.Fanout > 0 && kindOf(host, cluster) == byShell {
		place, isPlaced := r.places[index]
		if !isPlaced {
			place = len(r.shells)
			r.shells, r.places[index] = append(r.shells, index), place
		}
		if place >= cluster.Fanout {
			setup.Parent = r.shells[place/cluster.Fanout-1]
		}
	}
	r.setUp[index], r.starting[index] = true, true
	r.tree.send(index, setup)
}

func (r *run) heard(index int, message any) {
	delete(r.starting, index)
	switch message := message.(type) {
	case msg.Lost:
		delete(r.setUp, index)
		r.console.Abandon(index)
		r.driver.Later(job.Lost{Node: index, Cause: message.Cause, Behind: message.Behind})
	case msg.Logged:
		r.console.Log(message.Line)
	case msg.WantHelper:
		program, _ := os.ReadFile(pmix.FindHelper(false)) // the node says what it means to have none
		r.tree.send(index, msg.Helper{Job: ownJob(), Program: program})
	case msg.Report:
		r.reported(index, message)
	}
}

// showProgress takes the number of hosts that were starting at the last line.
func (r *run) showProgress(shown int) {
	if len(r.starting) == 0 {
		return
	}
	if len(r.starting) != shown {
		first := r.driver.Job.Host(slices.Min(slices.Collect(maps.Keys(r.starting))))
		r.console.Say(fmt.Sprintf("%d of %d hosts have started; waiting for %s", len(r.setUp)-len(r.starting), len(r.setUp), first.Name))
	}
	shown = len(r.starting)
	r.loop.After(progressEvery, func() { r.showProgress(shown) })
}

func (r *run) stepped(before, after job.Effects) {
	r.foreground.stepped(before, after)
	r.tellWatchers(before, after)
	if after.Restarting {
		r.forgetNodes()
	}
	if after.Done && !before.Done && r.tree != nil {
		r.tree.hangUp()
	}
	r.leaveIfDone()
}

func (r *run) leaveIfDone() {
	r.done = r.driver.IsDone() && (r.tree == nil || len(r.tree.branches) == 0)
	r.Idle()
}
