package job

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/msg"
)

// maxRecordBytes bounds the records of one rank since its last checkpoint. At half of it, the rank's next one is due.
const maxRecordBytes = 64 << 20

// A groupJournal is what the job knows of a group whose ranks use package comm under -restart rank.
//
// Invariant: announced, behind and closing count the ranks that have ever had an address, that are behind, and that wait in Close.
type groupJournal struct {
	ranks []rankJournal

	announced, behind, closing int
	isClosed                   bool // All ranks have been let out of Close, so their copies are gone.
	nextDue                    int  // the rank
}

// A rankJournal outlasts the rank's processes.
type rankJournal struct {
	hasAnnounced bool
	isBehind     bool // It has died, and no new process has caught up.
	isDue        bool
	checkpoints  int
	savedAt      time.Time
	recordBytes  int

	// These are of its present process. A request's ID is 0 unless it waits for the other ranks.
	address                   []byte
	announce, caughtUp, close uint64
}

// needsEveryRank reports whether the other ranks would wait for ever for one that does not come back.
func (g *group) needsEveryRank() bool { return g.journal != nil && !g.journal.isClosed }

// journals serves the ranks of package comm: it tells them where their peers are, has their checkpoints and records kept, and holds
// those that must wait for all the others.
type journals struct {
	*lasting
	alarms  *alarms
	nodes   *nodeTable
	roster  *roster
	verdict *verdict

	isUsed bool
}

func (js *journals) serve(r *rank, report msg.Journaled) {
	g, request := r.group, report.Message
	if report.Start != r.start || r.ended {
		return
	}
	if g.journal == nil {
		js.begin(g)
	}
	switch request.Kind {
	case journal.Join:
		js.reply(r, request.ID, journal.Message{Start: r.start, Rank: r.node().index, Number: int64(len(g.shares))})
		js.tellIfDue(r)
	case journal.Announce:
		js.announce(r, request)
	case journal.Lookup, journal.Urge:
		js.serveAboutPeer(r, request)
	case journal.Append:
		js.countRecords(r, len(request.Data))
		fallthrough
	case journal.Read, journal.Draft, journal.Commit:
		js.step.effects.Storage = append(js.step.effects.Storage, report)
	case journal.CaughtUp:
		js.caughtUp(r, request.ID)
	case journal.Close:
		js.close(r, request.ID)
	case journal.Fail:
		js.failForGood(r, msg.StatusFailed, fmt.Sprintf("%.500s", request.Data))
		js.reply(r, request.ID, journal.Message{})
	default:
		js.refuse(r, request.ID, "this mpiexec is older than the program's package comm")
	}
}

func (js *journals) begin(g *group) {
	js.isUsed = true
	g.journal = &groupJournal{ranks: make([]rankJournal, len(g.ranks))}
	for number := range g.ranks {
		if r := &g.ranks[number]; r.ended {
			js.verdict.fail(deathOf(r, withoutClose))
		}
	}
}

const withoutClose = ", and the other ranks wait for it to call comm's Close"

func (js *journals) send(r *rank, m journal.Message) {
	js.nodes.order(r.node(), msg.Journaled{Proc: r.proc(), Message: m})
}

func (js *journals) reply(r *rank, id uint64, reply journal.Message) {
	reply.Kind, reply.ID = journal.Reply, id
	js.send(r, reply)
}

func (js *journals) refuse(r *rank, id uint64, cause string) {
	js.send(r, journal.Message{Kind: journal.Refusal, ID: id, Data: []byte(cause)})
}

// replyToAll answers one kind of request of each rank that waits with one.
func (js *journals) replyToAll(g *group, request func(*rankJournal) *uint64, reply journal.Message) {
	for number := range g.ranks {
		if id := request(&g.journal.ranks[number]); *id != 0 {
			js.reply(&g.ranks[number], *id, reply)
			*id = 0
		}
	}
}

func (js *journals) failForGood(r *rank, status int, did string) {
	js.verdict.fail(failure{kind: lastingFault, rank: r, status: status, cause: r.String() + " " + did})
}

func (js *journals) announce(r *rank, request journal.Message) {
	const longestAddress = 4 << 10
	g, own := r.group, &r.group.journal.ranks[r.number]
	if len(request.Data) > longestAddress || own.address != nil {
		js.refuse(r, request.ID, "the address is too long, or is not the first")
		return
	}
	own.address = request.Data
	welcome := journal.Message{Number: int64(2 * js.spec.Cluster.HostTimeout.Seconds())}
	if g.journal.announced == len(g.ranks) {
		js.nodes.orderGroup(g, msg.JournalNotice{Group: g.index, Notice: journal.Message{Kind: journal.Moved, Rank: r.number, Start: r.start}})
		js.reply(r, request.ID, welcome)
		return
	}
	own.announce = request.ID
	if !own.hasAnnounced {
		own.hasAnnounced = true
		g.journal.announced++
	}
	if g.journal.announced == len(g.ranks) {
		js.replyToAll(g, func(rj *rankJournal) *uint64 { return &rj.announce }, welcome)
		js.scheduleCheckpoints(g)
	}
}

func (js *journals) serveAboutPeer(r *rank, request journal.Message) {
	g := r.group
	if request.Rank < 0 || request.Rank >= len(g.ranks) {
		js.refuse(r, request.ID, "there is no such rank")
		return
	}
	peer, reply := &g.ranks[request.Rank], journal.Message{}
	if request.Kind == journal.Urge {
		js.makeDue(peer)
	} else {
		reply.Start, reply.Data = peer.start, g.journal.ranks[request.Rank].address
	}
	js.reply(r, request.ID, reply)
}

func (js *journals) countRecords(r *rank, bytes int) {
	own := &r.group.journal.ranks[r.number]
	own.recordBytes += bytes
	switch {
	case own.recordBytes > maxRecordBytes:
		js.failForGood(r, msg.StatusFailed, fmt.Sprintf(
			"has reached the limit of %d MiB for the records of its receives; it must call Checkpoint when CheckpointDue is true", maxRecordBytes>>20))
	case own.recordBytes > maxRecordBytes/2:
		js.makeDue(r)
	}
}

// stored takes the end of a request of [Effects.Storage]. A checkpoint that fails leaves the last, but nothing makes up for a record.
func (js *journals) stored(event Stored) {
	r, request := js.roster.find(event.Request.Proc), event.Request.Message
	if r == nil {
		return
	}
	switch own := &r.group.journal.ranks[r.number]; {
	case event.Err == nil && request.Kind == journal.Commit:
		own.checkpoints++
		own.savedAt, own.isDue, own.recordBytes = js.step.now, false, 0
		js.step.log(eventlog.CheckpointSaved{Rank: r.number, Group: r.group.index, Bytes: request.Number})
	case event.Err != nil && request.Kind == journal.Append:
		js.verdict.fail(failure{kind: lastingFault, status: msg.StatusInternal, cause: fmt.Sprintf("cannot keep the records of %v: %v", r.proc(), event.Err)})
	case event.Err != nil && request.Kind == journal.Read:
		js.failForGood(r, msg.StatusInternal, "cannot start again: "+event.Err.Error())
	}
	switch {
	case event.Request.Start != r.start:
	case event.Err != nil:
		js.refuse(r, request.ID, event.Err.Error())
	default:
		js.reply(r, request.ID, event.Reply)
	}
}

func (js *journals) caughtUp(r *rank, id uint64) {
	g, own := r.group, &r.group.journal.ranks[r.number]
	own.caughtUp = id
	if own.isBehind {
		own.isBehind, r.since = false, js.step.now
		g.journal.behind--
		js.step.log(eventlog.CaughtUp{Rank: r.number, Group: g.index})
	}
	if g.journal.behind == 0 {
		js.replyToAll(g, func(rj *rankJournal) *uint64 { return &rj.caughtUp }, journal.Message{})
	}
}

func (js *journals) close(r *rank, id uint64) {
	g, own := r.group, &r.group.journal.ranks[r.number]
	if own.close == 0 && id != 0 {
		own.close = id
		g.journal.closing++
	}
	if g.journal.closing == len(g.ranks) {
		g.journal.isClosed = true
		js.replyToAll(g, func(rj *rankJournal) *uint64 { return &rj.close }, journal.Message{})
	}
}

// rankFailing is for the first sign of a death, and for any later one. The others must not leave Close without that rank.
func (js *journals) rankFailing(r *rank) {
	if !r.group.needsEveryRank() {
		return
	}
	gj := r.group.journal
	own := &gj.ranks[r.number]
	if own.close != 0 {
		gj.closing--
	}
	if !own.isBehind {
		gj.behind++
	}
	own.isBehind, own.address, own.announce, own.caughtUp, own.close = true, nil, 0, 0, 0
}

// rankExited finds the one exit that is no failure by PMI's rules, and yet leaves the others waiting.
func (js *journals) rankExited(r *rank) {
	js.rankFailing(r)
	if r.group.needsEveryRank() && r.state == finalized && r.exit.status() == 0 {
		js.verdict.fail(deathOf(r, withoutClose))
	}
}

// scheduleCheckpoints makes the ranks due one after another, so that each is once in an interval, and they do not all write at once.
func (js *journals) scheduleCheckpoints(g *group) {
	const shortestGap = time.Millisecond
	interval := js.spec.Recovery.CheckpointInterval
	if interval == 0 {
		return
	}
	together := int((shortestGap*time.Duration(len(g.ranks))-1)/interval) + 1
	js.alarms.setAfter(new(alarm), interval*time.Duration(together)/time.Duration(len(g.ranks)), func() {
		if js.verdict.phase != running || !g.needsEveryRank() || g.isRetired {
			return
		}
		for range together {
			js.makeDue(&g.ranks[g.journal.nextDue])
			g.journal.nextDue = (g.journal.nextDue + 1) % len(g.ranks)
		}
		js.scheduleCheckpoints(g)
	})
}

func (js *journals) makeDue(r *rank) {
	if own := &r.group.journal.ranks[r.number]; !own.isDue {
		own.isDue = true
		js.tellIfDue(r)
	}
}

func (js *journals) tellIfDue(r *rank) {
	if r.group.journal.ranks[r.number].isDue {
		js.send(r, journal.Message{Kind: journal.Due})
	}
}

// tellIfUnused is for the end of the job. Only then is it sure that the interval has reached no rank.
func (js *journals) tellIfUnused() {
	if how := js.spec.Recovery; how.CheckpointInterval > 0 && how.CheckpointSignal == 0 && !js.isUsed && js.verdict.status == 0 {
		js.step.notify("-checkpoint-interval has had no effect: the program does not use package comm, and there is no -checkpoint-signal")
	}
}
