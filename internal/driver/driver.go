// Package driver is the one way to run a job: on a loop, with a set of nodes. It gives the job its events and its clock,
// and carries out the effects. mpiexec, pmiserv -n, pmiserv serve, pmiserv join and the simulation all use it.
//
// Everything here belongs to the loop.
package driver

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/kvs"
)

// A Machine is a [job.Job] or a [job.Joiner].
type Machine interface {
	Step(now time.Time, event job.Event) job.Effects
}

// Nodes are where a job's orders go. What they have to say comes back by [Driver.StepLater].
type Nodes interface {
	// Order passes an order to the node with that index. A node comes to be with [msg.Open], or its first [msg.Launch].
	Order(node int, order msg.Order)
	// Forget says that the nodes so far are done, and that new ones will take their indexes.
	Forget()
}

// An Observer is told what the job has for its user. It must not call [Driver.Step].
type Observer interface {
	Say(line string)
	// Stepped follows each step, once its orders have been given.
	Stepped(before, after job.Effects)
}

// NewJob returns a job whose names, for PMI and for PMIx, no other job has on any host.
func NewJob(what spec.Job, plan place.Plan, store *kvs.Store) *job.Job {
	what.Namespace = trust.NewNamespace()
	return job.New(fmt.Sprintf("muster_%d_%s", os.Getpid(), trust.NewName()), what, plan, store)
}

// A Driver runs one job.
type Driver struct {
	loop     loop.Loop
	machine  Machine
	nodes    Nodes
	observer Observer

	// A large job has millions of events, so none gets a closure of its own.
	later    []job.Event
	taken    int    // how many of later have had their step
	stepNext func() // is stepOldest

	latest    job.Effects
	wake      loop.Timer
	askers    map[uint64]func(job.Overview)
	lastAsker uint64
}

// New returns a Driver whose first step is to be [job.Begin].
func New(l loop.Loop, machine Machine, nodes Nodes, observer Observer) *Driver {
	d := &Driver{loop: l, machine: machine, nodes: nodes, observer: observer, askers: map[uint64]func(job.Overview){}}
	d.stepNext = d.stepOldest
	return d
}

// Step advances the job.
func (d *Driver) Step(event job.Event) {
	before := d.latest
	after := d.machine.Step(d.loop.Now(), event)
	d.latest = after
	for _, notice := range after.Notices {
		d.observer.Say(notice)
	}
	for _, order := range after.Orders {
		d.nodes.Order(order.Node, order.Order)
	}
	if after.Restarting {
		d.nodes.Forget()
	}
	if !after.Wake.Equal(before.Wake) {
		d.wakeAt(after.Wake)
	}
	for _, overview := range after.Overviews {
		then := d.askers[overview.ID]
		delete(d.askers, overview.ID)
		then(overview)
	}
	d.observer.Stepped(before, after)
}

// StepLater is Step for a caller that the job's effects could call back into, such as a node in this process.
func (d *Driver) StepLater(event job.Event) {
	d.later = append(d.later, event)
	d.loop.Defer(d.stepNext)
}

// stepOldest is deferred once for each event of StepLater.
func (d *Driver) stepOldest() {
	event := d.later[d.taken]
	d.later[d.taken] = nil
	d.taken++
	if d.taken > len(d.later)/2 {
		d.later, d.taken = slices.Delete(d.later, 0, d.taken), 0
	}
	d.Step(event)
}

func (d *Driver) wakeAt(moment time.Time) {
	d.wake.Stop()
	if !moment.IsZero() {
		d.wake = d.loop.After(moment.Sub(d.loop.Now()), func() { d.Step(job.Woken{}) })
	}
}

// Overview asks the nodes what the ranks are doing, and calls then once they have answered or had their time.
func (d *Driver) Overview(depth msg.Depth, then func(job.Overview)) {
	d.lastAsker++
	d.askers[d.lastAsker] = then
	d.Step(job.Asked{ID: d.lastAsker, Depth: depth})
}

// Latest returns the effects of the last step, for the sake of those that hold until the next.
func (d *Driver) Latest() job.Effects { return d.latest }
