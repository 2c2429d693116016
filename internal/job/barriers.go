package job

import (
	"cmp"
	"container/list"
	"slices"
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// groupBarriers is what the barriers keep in each group.
type groupBarriers struct {
	space     *kvs.Space // the job's copy
	passedAt  time.Time  // when all its ranks last left a barrier
	isWatched bool       // its nodes report waiting ranks
}

// A spaceCopy says how far a node's copy of a group's space and the job's agree.
type spaceCopy struct {
	sent kvs.Version // the version of the job's copy that the node has
	seen kvs.Version // the version of the node's copy that the job has
}

// barriers ends every kind of barrier: PMI's fences and group barriers, and PMIx's fences, connects and group constructions.
// A node gathers its own members, so the job hears once from each node.
//
// There is one rule for a member's death: a barrier that waits for a rank that has ended is a failure of that rank. The
// policy then has the job stopped, the rank restarted, or the rank dropped from all barriers.
//
// Invariant: an open round is not full, and each member that it waits for in vain has been reported to the verdict.
type barriers struct {
	step     *step
	nodes    *nodeTable
	roster   *roster
	verdict  *verdict
	meetings *meetings

	open    map[msg.BarrierID]*round
	inOrder list.List // of the open rounds, oldest first
	passed  int
}

func newBarriers(step *step, nodes *nodeTable, roster *roster, verdict *verdict, meetings *meetings) *barriers {
	return &barriers{
		step: step, nodes: nodes, roster: roster, verdict: verdict, meetings: meetings,
		open: map[msg.BarrierID]*round{},
	}
}

// fence takes in a node whose members have all come.
func (b *barriers) fence(n *node, report msg.Fence) {
	rd, isNew := b.roundOf(n, report.Barrier)
	if rd == nil {
		b.nodes.order(n, msg.FenceDone{Barrier: report.Barrier.BarrierID, Failure: msg.NoRank})
		return
	}
	if s := rd.spaceShareOn(n); s != nil {
		for _, pair := range report.Puts {
			rd.failure = cmp.Or(rd.failure, msg.PutFailure(rd.parties[0].group.space.Set(pair)))
		}
		s.seen = max(s.seen, report.Version)
	}
	if len(rd.arrivals) == 0 {
		rd.began = b.step.now
	}
	rd.arrivals = append(rd.arrivals, arrival{n, report.Blob})
	delete(rd.awaited, n)
	if rd.isFull() {
		b.pass(rd)
	} else if isNew {
		b.failEndedMembers(rd)
	}
}

// waiting takes note that some of a node's members have come.
func (b *barriers) waiting(n *node, barrier msg.Barrier) {
	rd, isNew := b.roundOf(n, barrier)
	if !isNew {
		return
	}
	if rd.isFull() { // Every member has been dropped, so nobody is left to end the round.
		b.close(rd)
		return
	}
	b.failEndedMembers(rd)
}

// roundOf returns the open round of a barrier, or opens one. It returns nil if the barrier names a group or a rank that
// the job does not have, or no group of that node.
func (b *barriers) roundOf(n *node, barrier msg.Barrier) (rd *round, isNew bool) {
	parties := b.partiesOf(barrier)
	if !slices.ContainsFunc(parties, func(p party) bool { return p.group.shareOn[n] != nil }) {
		return nil, false
	}
	if rd := b.open[barrier.BarrierID]; rd != nil {
		return rd, false
	}
	rd = newRound(barrier.BarrierID, parties)
	rd.meeting = barrier.Meeting
	rd.place = b.inOrder.PushBack(rd)
	b.open[rd.id] = rd
	return rd, true
}

// partiesOf returns nil if the barrier names a group or a rank that the job does not have.
func (b *barriers) partiesOf(barrier msg.Barrier) (parties []party) {
	for _, named := range barrier.Parties() {
		g := b.roster.groups[named.Group]
		if g == nil || slices.ContainsFunc(named.Members, func(number int) bool { return number < 0 || number >= len(g.ranks) }) {
			return nil
		}
		parties = append(parties, party{named, g})
	}
	return parties
}

// roundsWhere returns a copy of a part of the open rounds, so that the caller may close them.
func (b *barriers) roundsWhere(matches func(*round) bool) (rounds []*round) {
	for e := b.inOrder.Front(); e != nil; e = e.Next() {
		if rd := e.Value.(*round); matches(rd) {
			rounds = append(rounds, rd)
		}
	}
	return rounds
}

func (b *barriers) roundsOf(r *rank) []*round {
	return b.roundsWhere(func(rd *round) bool { return rd.has(r) })
}

func (b *barriers) close(rd *round) {
	b.inOrder.Remove(rd.place)
	delete(b.open, rd.id)
}

// pass lets the members of a full round out.
func (b *barriers) pass(rd *round) {
	b.close(rd)
	b.passed++
	rd.notePassed(b.step.now)
	if b.step.keepsLog {
		b.step.log(eventlog.BarrierPassed{Group: rd.id.Group, Barrier: rd.id.Name})
	}

	done := msg.FenceDone{Barrier: rd.id, Serial: b.passed, Failure: rd.failure}
	for _, a := range rd.arrivals {
		done.Blobs = append(done.Blobs, a.blob...)
	}
	if rd.meeting != nil {
		b.meetings.hold(rd, done)
		return
	}
	space := rd.parties[0].group.space
	changesSince := map[kvs.Version][]kvs.Pair{} // Most nodes need the same, and links then send it once.
	for _, a := range rd.arrivals {
		order := done
		if s := rd.spaceShareOn(a.node); s != nil {
			if _, isKnown := changesSince[s.sent]; !isKnown {
				changesSince[s.sent] = space.Since(s.sent)
			}
			order.Changes, order.Seen = changesSince[s.sent], s.seen
			s.sent = space.Version()
		}
		b.nodes.order(a.node, order)
	}
}

func (b *barriers) failEndedMembers(rd *round) {
	for _, p := range rd.parties {
		if p.group.live == len(p.group.ranks) {
			continue
		}
		for number := range p.Each(len(p.group.ranks)) {
			b.failIfAwaited(rd, &p.group.ranks[number])
		}
	}
}

// failIfAwaited is the rule for a member's death.
func (b *barriers) failIfAwaited(rd *round, member *rank) {
	if rd.waitsInVainFor(member) {
		b.verdict.fail(deathOf(member, ", and a barrier waits for it"))
	}
}

// rankPlaced has the open rounds wait for a rank on the node that it has joined with.
func (b *barriers) rankPlaced(r *rank) {
	for _, rd := range b.roundsOf(r) {
		rd.awaitOneFewer(nil)
		rd.await(r)
	}
}

// rankEnded looks at the rounds that are open, and from now on has the nodes report any that a rank of the group enters.
func (b *barriers) rankEnded(r *rank) {
	for _, rd := range b.roundsOf(r) {
		b.failIfAwaited(rd, r)
	}
	if g := r.group; !g.isWatched && g.live > 0 {
		g.isWatched = true
		b.nodes.orderGroup(g, msg.WatchBarriers{Group: g.index})
	}
}

// dropRank lets the others go on without a rank.
func (b *barriers) dropRank(r *rank) {
	if r.dropped {
		return
	}
	b.roster.drop(r)
	b.nodes.orderGroup(r.group, msg.RankDied{Proc: r.proc()})
	for _, rd := range b.roundsOf(r) {
		rd.awaitOneFewer(r.node())
		if rd.isFull() {
			b.pass(rd)
		}
	}
}

// reopenFor has the rounds that a dying rank was in wait for its next start, as a node does with those that it has not
// reported yet.
func (b *barriers) reopenFor(r *rank) {
	for _, rd := range b.roundsOf(r) {
		at := slices.IndexFunc(rd.arrivals, func(a arrival) bool { return a.node == r.node() })
		if at < 0 {
			continue
		}
		rd.arrivals = slices.Delete(rd.arrivals, at, at+1)
		for member := range rd.membersOn(r.node()) {
			rd.await(member)
			if member != r { // The node forgets that a member came if it has ended since.
				b.failIfAwaited(rd, member)
			}
		}
		b.nodes.order(r.node(), msg.Reopen{Barrier: rd.id})
	}
}

// refuseAllOf ends the rounds of a group whose spawn has failed. Its ranks are killed, and none of them is to blame.
func (b *barriers) refuseAllOf(g *group) {
	involvesGroup := func(rd *round) bool {
		return slices.ContainsFunc(rd.parties, func(p party) bool { return p.group == g })
	}
	for _, rd := range b.roundsWhere(involvesGroup) {
		b.close(rd)
		for _, a := range rd.arrivals {
			b.nodes.order(a.node, msg.FenceDone{Barrier: rd.id, Failure: msg.NoRank})
		}
	}
}

// closeDeserted is for when a group has been retired. A round that it shares with a live group stays.
func (b *barriers) closeDeserted() {
	for _, rd := range b.roundsWhere((*round).isDeserted) {
		b.close(rd)
	}
}
