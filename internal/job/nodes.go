package job

import (
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A stage is how far a node has come, as the job sees it.
type stage uint8

const (
	unused    stage = iota // it has had no order, and need not exist
	active                 // it has had one
	dismissed              // it has been told to finish
	gone                   // it is done or lost
)

// A node is the job's record of one.
type node struct {
	index       int
	host        string
	isRemote    bool
	machine     *machine
	stage       stage
	hasRunRanks bool
	leavingFor  string // why its host shuts down, if its ranks are to move when it has
}

func (n *node) isInUse() bool { return n.stage == active || n.stage == dismissed }

// A machine is what several nodes have in common if they compete for CPUs.
type machine struct {
	live int // ranks; the roster counts them
}

// A nodeTable is an attempt's nodes, and the only way to give them orders.
//
// Invariant: inUse counts the nodes that have had an order and are not gone. A node that is gone gets no order.
type nodeTable struct {
	step     *step
	all      []*node             // by index
	machines map[string]*machine // by host; "" is the job's own
	inUse    int
}

func newNodeTable(step *step, planned []spec.Host) *nodeTable {
	t := &nodeTable{step: step, machines: map[string]*machine{}}
	t.catchUpWith(planned)
	return t
}

// catchUpWith adds the nodes that a plan has gained.
func (t *nodeTable) catchUpWith(planned []spec.Host) {
	for _, host := range planned[len(t.all):] {
		t.add(host.Name, !host.Local)
	}
}

func (t *nodeTable) add(host string, isRemote bool) *node {
	machineName := ""
	if isRemote {
		machineName = host
	}
	if t.machines[machineName] == nil {
		t.machines[machineName] = new(machine)
	}
	n := &node{index: len(t.all), host: host, isRemote: isRemote, machine: t.machines[machineName]}
	t.all = append(t.all, n)
	return n
}

func (t *nodeTable) setStage(n *node, next stage) {
	if n.isInUse() {
		t.inUse--
	}
	n.stage = next
	if n.isInUse() {
		t.inUse++
	}
}

// order brings a node into use, if it is not yet.
func (t *nodeTable) order(n *node, order msg.Order) {
	if n.stage == unused {
		t.setStage(n, active)
	}
	if n.stage != gone {
		t.step.effects.Orders = append(t.step.effects.Orders, Order{n.index, order})
	}
}

func (t *nodeTable) isAnyLeaving() bool {
	return slices.ContainsFunc(t.all, func(n *node) bool { return n.leavingFor != "" && n.isInUse() })
}

// orderAll reaches the nodes that are in use.
func (t *nodeTable) orderAll(order msg.Order) {
	for _, n := range t.all {
		if n.isInUse() {
			t.order(n, order)
		}
	}
}

// orderGroup reaches the nodes that have ranks of a group.
func (t *nodeTable) orderGroup(g *group, order msg.Order) {
	for _, s := range g.shares {
		t.order(s.node, order)
	}
}
