package job

import (
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

const runsOnClause = "; the job runs on"

// survival carries a job of Open MPI's through the deaths of its ranks and hosts, under [spec.Node.FaultTolerant]. All
// ranks are told of each death. As under Open MPI's launcher, only a status that a rank has exited with counts against the job.
//
// Invariant: each death is named in a line, and the status is not 0 unless some rank has exited by itself.
type survival struct {
	spec     *spec.Job
	step     *step
	nodes    *nodeTable
	verdict  *verdict
	exchange *exchange

	firstKill   *failure // the first death that has not set the status
	hasSurvivor bool     // Some rank has exited by itself.
}

// outlives reports whether the other ranks can be told of this one's death. They cannot while they wait for it in
// MPI_Init, which is until their group's first fence has passed.
func outlives(what *spec.Job, r *rank) bool {
	return what.Node.FaultTolerant && r.group.speaksPMIx && r.state != uninited && !r.group.passedAt.IsZero()
}

func (s *survival) rankExited(r *rank) {
	s.hasSurvivor = s.hasSurvivor || (r.exit.signal == 0 && r.state != uninited)
}

// outliveRank takes the death of a rank.
func (s *survival) outliveRank(f failure) {
	r := f.rank
	if r.dropped {
		return
	}
	s.step.notify(f.cause + runsOnClause)
	if r.exit.code != 0 {
		s.verdict.decide(f.status, f.cause)
	}
	s.noteKill(f)
	s.drop(r.group, []int{r.number})
}

// canOutliveHost reports whether the job can go on without those groups' ranks on a node.
func (s *survival) canOutliveHost(n *node, groups []*group, liveRanks int) bool {
	if !s.spec.Node.FaultTolerant || s.verdict.phase != running || !n.isRemote {
		return false
	}
	for _, g := range groups {
		if g.spawner != nil { // The spawn fails in its place.
			continue
		}
		share := g.shareOn[n]
		liveRanks -= share.live
		if slices.ContainsFunc(share.ranks, func(number int) bool { return !outlives(s.spec, &g.ranks[number]) }) {
			return false
		}
	}
	return liveRanks > 0
}

// outliveHost comes once the ranks of those groups on that node have been ended.
func (s *survival) outliveHost(n *node, groups []*group, cause string) {
	s.step.notify(cause + runsOnClause)
	s.noteKill(failure{status: msg.StatusInternal, cause: cause})
	for _, g := range groups {
		s.drop(g, g.shareOn[n].ranks)
	}
}

func (s *survival) noteKill(f failure) {
	if s.firstKill == nil {
		s.firstKill = &f
	}
}

// drop tells the ranks of every group, since any of them may have connected to this one. A rank that has finalized is
// missed by none.
func (s *survival) drop(g *group, numbers []int) {
	order := msg.Failed{Group: g.index}
	for _, number := range numbers {
		r := &g.ranks[number]
		if !r.dropped && r.state == inited {
			order.Ranks = append(order.Ranks, number)
		}
		s.exchange.barriers.dropRank(r)
	}
	if len(order.Ranks) > 0 {
		s.nodes.orderAll(order)
	}
}

// allRanksEnded fails a job that nobody has survived.
func (s *survival) allRanksEnded() {
	if s.firstKill != nil && !s.hasSurvivor && !s.verdict.isDecided {
		s.step.notify("no rank has survived")
		s.verdict.decide(s.firstKill.status, s.firstKill.cause)
	}
}
