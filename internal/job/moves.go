package job

import (
	"errors"
	"fmt"
	"maps"
	"syscall"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
)

// moves starts the ranks of a lost host again on others, while the rest run on. Only ranks of package comm can find each other
// after that. They get nodes of their own, since a node's share of a group is fixed at its launch.
//
// Invariant: the hosts that are lost before the next launch cost one restart together, and no moved rank starts while its last
// process may still run.
type moves struct {
	*lasting
	alarms   *alarms
	nodes    *nodeTable
	roster   *roster
	verdict  *verdict
	starter  *starter
	journals *journals
	stdin    *stdinRelay

	originals map[int]int // for each node that is a second one of its host, the index of the first
	waiting   []*share    // for the launch
	launch    alarm
}

// mayMove reports whether a node's ranks would be moved, given the slots.
func (m *moves) mayMove(n *node) bool {
	groups := m.roster.groupsOn(n)
	hasRestart := m.recovery.mayRestartRanks(m.verdict) || (m.launch.isSet() && !m.verdict.isFinal)
	return hasRestart && n.isRemote && m.verdict.phase == running && !m.spec.Cluster.IsInPool &&
		len(groups) == 1 && groups[0].index == 0 && groups[0].needsEveryRank()
}

func (m *moves) original(index int) int {
	if first, isSecond := m.originals[index]; isSecond {
		return first
	}
	return index
}

// planWithout returns a plan that has no rank on a node's host, and how many ranks it has found no slot for.
func (m *moves) planWithout(n *node) (plan place.Plan, homeless int) {
	lost := maps.Clone(m.recovery.lostHosts)
	for index := range m.recovery.lostHosts {
		lost[m.original(index)] = true
	}
	lost[m.original(n.index)] = true
	plan = *m.plan
	return plan, plan.LeaveOut(lost, m.spec.Apps)
}

// move is for a node that is gone, and that mayMove. A host that is not to blame gets its ranks again.
func (m *moves) move(n *node, isToBlame bool, cause string) error {
	if m.recovery.suspended != "" {
		return errors.New("its ranks are suspended and out of reach, and may run again at any time")
	}
	if isToBlame {
		plan, homeless := m.planWithout(n)
		if homeless > 0 {
			return fmt.Errorf("the host list has no unused slot for %s", count(homeless, "rank"))
		}
		*m.plan = plan
	}
	g := m.roster.groups[0]
	dealt, targets, old := m.plan.Deal(0, m.spec.Apps), map[int]*node{}, g.shareOn[n]
	m.verdict.suspects.removeNode(n, certain, awaitingExit, awaitingSignal, awaitingGroup)
	m.starter.shareLost(g, old)
	m.stdin.dropTarget(n)
	var hosts []string
	for _, number := range m.roster.vacate(old) {
		r, index := &g.ranks[number], dealt[number]
		if targets[index] == nil {
			targets[index] = m.newNode(index)
			hosts = append(hosts, targets[index].host)
		}
		m.journals.rankFailing(r)
		m.roster.move(r, targets[index])
		if s := r.share; len(s.ranks) == 1 {
			m.waiting = append(m.waiting, s)
		}
	}
	m.launchLater(g, cause, hosts)
	return nil
}

// newNode returns a node on a host of the plan that has no ranks yet. Its agent starts at once.
func (m *moves) newNode(index int) *node {
	n := m.nodes.all[index]
	if n.stage != unused {
		second := m.plan.AddNodeLike(index)
		m.nodes.catchUpWith(m.plan.Hosts)
		m.originals[second], n = index, m.nodes.all[second]
	}
	m.nodes.order(n, msg.Open{})
	return n
}

func (m *moves) launchLater(g *group, cause string, hosts []string) {
	pause := m.recovery.moveRanks(cause, hosts, !m.launch.isSet())
	m.alarms.setAfter(&m.launch, pause, func() {
		for _, s := range m.waiting {
			if m.verdict.phase == running && s.node.stage == active {
				m.starter.launchMoved(g, s)
			}
		}
		m.waiting = nil
	})
}

// letLeave takes the signal of a host that shuts down in order, and reports whether its ranks are to move. They get their grace
// first. If mpiexec has the signal too, as from a scheduler, it stops the whole job before that.
func (m *moves) letLeave(n *node, signal syscall.Signal, cause string) bool {
	if n.leavingFor != "" {
		return true
	}
	if n.stage != active || !m.mayMove(n) {
		return false
	}
	if _, homeless := m.planWithout(n); homeless > 0 {
		return false
	}
	n.leavingFor = cause
	m.alarms.setAfter(new(alarm), hostEchoTime, func() {
		if m.verdict.phase == running {
			m.nodes.order(n, msg.Stop{Signal: signal, Grace: m.spec.SignalGrace, IsPassedOn: true})
		}
	})
	return true
}
