package pool

import (
	"cmp"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// Leases are what a running job holds: its own slots, and those that it has borrowed for its spawned groups.
//
// Invariant: a borrowed lease is given back when its group is retired, when the attempt ends, or at once if no group comes of it.
type Leases struct {
	directory directory
	what      spec.Job
	own       ledger.Grant
	send      func(message any)

	attempt int
	asking  []func(answer any) // oldest first
	next    *Granted           // for the group that the job is launching just now
	ofGroup map[int]Granted
}

// Borrow finds hosts for a spawn. Now or soon, it has the job stepped with the spawn as that is to take it.
func (ls *Leases) Borrow(spawn msg.Spawn, step func(msg.Spawn)) {
	if spawn.Refusal != "" || len(spawn.Commands) == 0 {
		step(spawn)
		return
	}
	d, err := ls.directory.demandOf(ls.asJob(spawn))
	if err != nil {
		spawn.Refusal = err.Error()
		step(spawn)
		return
	}
	attempt := ls.attempt
	ls.asking = append(ls.asking, func(answer any) {
		switch answer := answer.(type) {
		case Granted:
			placeCommands(spawn.Commands, d, answer)
			ls.next = &answer
		case Refused:
			spawn.Refusal = answer.Cause
		}
		if attempt == ls.attempt {
			step(spawn)
		}
		if ls.next != nil {
			ls.giveBack(*ls.next)
			ls.next = nil
		}
	})
	ls.send(Ask{Request: d.request})
}

// asJob returns a job that needs what a spawn does.
func (ls *Leases) asJob(spawn msg.Spawn) spec.Job {
	what := spec.Job{Hosts: ls.directory.Hosts, Cluster: ls.what.Cluster, Dealing: ls.what.Dealing}
	what.Node.Placement = *cmp.Or(spawn.Commands[0].Placement, &ls.what.Node.Placement)
	for i, command := range spawn.Commands {
		app := spec.App{Ranks: command.Ranks, Hosts: command.Hosts, Dealing: command.Dealing}
		switch {
		case app.Hosts != nil:
		case ls.what.Cliques > 1 || ls.what.Cluster.Launcher != ls.directory.Cluster.Launcher: // Its nodes only pose as hosts.
			app.Hosts = ls.what.Hosts
		default:
			what.OpenParts = append(what.OpenParts, spec.OpenPart{Apps: []int{i}, PerHost: cmp.Or(app.Dealing, &spec.Dealing{}).PerHost})
		}
		what.Apps = append(what.Apps, app)
	}
	return what
}

// placeCommands leaves a command that names no hosts to the job's own list, if it has to share the job's slots.
func placeCommands(commands []msg.Command, d *demand, granted Granted) {
	for i, app := range d.what.Apps {
		if commands[i].Hosts != nil {
			commands[i].Hosts = app.Hosts
		}
	}
	if granted.IsShared {
		return
	}
	for part, open := range d.what.OpenParts {
		commands[open.Apps[0]].Hosts = d.directory.listOf(granted.Grant.Parts[part])
	}
}

func (ls *Leases) answered(answer any) {
	first := ls.asking[0]
	ls.asking = ls.asking[1:]
	first(answer)
}

// Apply returns an order as it is to reach a node on that host.
func (ls *Leases) Apply(order msg.Order, host spec.Host) msg.Order {
	switch order := order.(type) {
	case msg.Launch:
		if ls.next != nil && order.Spawner != nil {
			ls.ofGroup[order.Group], ls.next = *ls.next, nil
		}
		order.Lease = cmp.Or(ls.directory.leaseOn(host, ls.ofGroup[order.Group].Grant), ls.directory.leaseOn(host, ls.own))
		return order
	case msg.Retire:
		if granted, isBorrowed := ls.ofGroup[order.Group]; isBorrowed {
			delete(ls.ofGroup, order.Group)
			ls.giveBack(granted)
		}
	}
	return order
}

// Restart is for when an attempt has ended. The job keeps its own slots.
func (ls *Leases) Restart() {
	ls.attempt++
	for _, granted := range ls.ofGroup {
		ls.giveBack(granted)
	}
	clear(ls.ofGroup)
}

func (ls *Leases) giveBack(granted Granted) {
	if !granted.IsShared {
		ls.send(GiveBack{ID: granted.ID})
	}
}
