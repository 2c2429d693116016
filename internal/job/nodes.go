package job

import (
	"fmt"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

type nodeStage uint8

const (
	unused nodeStage = iota // it has had no order, and need not exist
	active
	dismissed // it has been told to finish
	gone
)

type nodeState struct {
	host    string
	machine string // the same for nodes that compete for CPUs; empty for this one
	stage   nodeStage
	started bool // a rank has run on it
}

// Host returns where a node of the plan runs, which may be a host that a spawn has added.
func (j *Job) Host(node int) spec.Host { return j.plan.Hosts[node] }

func (j *Job) noteNewNodes() {
	for _, host := range j.plan.Hosts[len(j.nodes):] {
		n := nodeState{host: host.Name}
		if !host.Local {
			n.machine = host.Name
		}
		j.nodes = append(j.nodes, n)
	}
}

func (j *Job) order(node int, order msg.Order) {
	if n := &j.nodes[node]; n.stage == unused {
		n.stage = active
		j.nodesInUse++
	}
	if j.nodes[node].stage != gone {
		j.effects.Orders = append(j.effects.Orders, Order{node, order})
	}
}

func (j *Job) orderAll(order msg.Order) {
	for node := range j.nodes {
		if j.nodes[node].stage != unused {
			j.order(node, order)
		}
	}
}

func (j *Job) finish(node int) {
	if n := &j.nodes[node]; n.stage == active {
		n.stage = dismissed
		j.order(node, FinishOrder(j.id, j.spec, j.judged))
	}
}

func (j *Job) nodeDone(node int, report msg.Done) {
	if j.nodes[node].stage == active && j.phase == running {
		j.nodeLost(Lost{Node: node, Cause: j.nodes[node].host + " has left the job"})
		return
	}
	if s := report.Survivors; s.Count > 0 {
		cause := fmt.Sprintf("could not kill %s on %s", describe(s), j.nodes[node].host)
		j.history.isFinal = true
		j.decide(msg.StatusInternal, cause)
		j.notify(cause)
	}
	if report.Overdue.Count > 0 {
		j.overdue(node, report.Overdue)
	}
	if report.Leftovers.Count > 0 {
		report.Leftovers.Count += j.leftovers.Count
		j.leftovers = report.Leftovers
	}
	j.nodes[node].stage = gone
	j.nodesInUse--
}

// nodeLost fails the job, unless the node was only about to start a spawn, which then fails in its place.
func (j *Job) nodeLost(lost Lost) {
	n := &j.nodes[lost.Node]
	if n.stage == gone || n.stage == unused {
		return
	}
	n.stage = gone
	j.nodesInUse--
	j.suspects.clearNode(lost.Node)
	if !lost.Behind && (j.phase == running || n.started) { // and not a start that a stop has cut short
		j.record(eventlog.HostLost{Host: n.host, Cause: lost.Cause})
		j.history.lose(lost.Node)
	}
	isFault := n.started
	for _, g := range j.groups {
		if s := g.shareOn[lost.Node]; s != nil && g.spawner != nil && !n.started {
			j.launchFailed(msg.LaunchFailed{Group: g.Group, Cause: lost.Cause})
		} else if s != nil {
			if isFault = true; g.Index == 0 {
				lost.Cause += " (" + ranksNamed(s.ranks) + ")"
			}
			for _, number := range s.ranks {
				if r := &g.ranks[number]; !r.ended {
					j.markEnded(g, r)
				}
			}
		}
	}
	if isFault {
		j.fail(failure{status: msg.StatusInternal, cause: lost.Cause, isFault: true})
	} else {
		n.stage = unused // a later spawn may try it again
	}
}

// conclude is for when the last node is gone.
func (j *Job) conclude() {
	if j.leftovers.Count > 0 {
		j.notify(DescribeLeftovers(j.leftovers))
	}
	if j.restarts() {
		return
	}
	j.effects.Done = true
	j.effects.Notices = append(j.effects.Notices, j.exits.lines()...)
}

// DescribeLeftovers is the line about what [msg.Done] reports.
func DescribeLeftovers(leftovers msg.Processes) string {
	return "stopped " + describe(leftovers) + " that the ranks left running"
}

func describe(p msg.Processes) string {
	if p.PID == 0 {
		return "a process that cannot be seen"
	}
	one := fmt.Sprintf("%s, pid %d", p.Name, p.PID)
	if p.Count > 1 {
		one += ", among others"
	}
	return fmt.Sprintf("%s (%s)", count(p.Count, "process", "processes"), one)
}

// ranksNamed takes ascending numbers.
func ranksNamed(numbers []int) string {
	if len(numbers) == 1 {
		return fmt.Sprint("rank ", numbers[0])
	}
	return fmt.Sprintf("ranks %.300s", spec.Ranges(numbers))
}
