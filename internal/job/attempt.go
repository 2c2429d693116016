package job

import (
	"cmp"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// An attempt is one run of a job's ranks: all that a restart of the job forgets. It hands each event to the part that it
// concerns, and carries out the verdict.
type attempt struct {
	*lasting
	alarms        *alarms
	nodes         *nodeTable
	roster        *roster
	verdict       *verdict
	policy        policy
	teardown      *teardown
	losses        *losses
	exchange      *exchange
	stdin         *stdinRelay
	hold          *hold
	probes        *probes
	starter       *starter
	arrivals      *arrivals
	rankRestarts  *rankRestarts
	ranks         *rankReports
	interruptions *interruptions
	hosts         *hostFates
	survival      *survival
	journals      *journals
}

// newAttempt makes the parts. Each calls only those that are made before it.
func newAttempt(l *lasting) *attempt {
	what, step, recovery := l.spec, l.step, l.recovery

	// What there is.
	alarms := &alarms{step: step}
	nodes := newNodeTable(step, l.plan.Hosts)
	roster := newRoster(step)

	// What a failure leads to.
	verdict := &verdict{step: step, alarms: alarms}
	policy := policy{spec: what, recovery: recovery, verdict: verdict}
	teardown := &teardown{spec: what, step: step, nodes: nodes, verdict: verdict, sequel: policy}
	losses := &losses{step: step, alarms: alarms, verdict: verdict, sequel: policy}

	// What running ranks are offered.
	exchange := newExchange(l, nodes, roster, verdict)
	stdin := &stdinRelay{step: step, nodes: nodes}
	checkpoints := &checkpoints{spec: what, step: step, alarms: alarms, nodes: nodes, verdict: verdict}
	hold := &hold{spec: what, step: step, nodes: nodes, roster: roster, verdict: verdict, checkpoints: checkpoints}
	journals := &journals{lasting: l, alarms: alarms, nodes: nodes, roster: roster, verdict: verdict}
	probes := &probes{step: step, alarms: alarms, nodes: nodes, roster: roster, barriers: exchange.barriers}

	// How ranks come and go.
	starter := &starter{
		lasting: l, nodes: nodes, roster: roster, verdict: verdict, exchange: exchange, stdin: stdin, checkpoints: checkpoints,
	}
	arrivals := &arrivals{
		lasting: l, alarms: alarms, nodes: nodes, roster: roster, verdict: verdict, teardown: teardown, exchange: exchange, starter: starter,
	}
	survival := &survival{spec: what, step: step, nodes: nodes, verdict: verdict, exchange: exchange}
	rankRestarts := &rankRestarts{
		alarms: alarms, nodes: nodes, roster: roster, verdict: verdict, recovery: recovery,
	}
	moves := &moves{
		lasting: l, alarms: alarms, nodes: nodes, roster: roster, verdict: verdict, starter: starter, journals: journals, stdin: stdin,
		originals: map[int]int{},
	}
	ranks := &rankReports{
		lasting: l, roster: roster, verdict: verdict, policy: policy, losses: losses, exchange: exchange,
		stdin: stdin, checkpoints: checkpoints, hold: hold, starter: starter, arrivals: arrivals, survival: survival, journals: journals,
		exits: exitTable{},
	}
	interruptions := &interruptions{
		lasting: l, alarms: alarms, nodes: nodes, roster: roster, verdict: verdict, teardown: teardown,
		checkpoints: checkpoints, hold: hold, probes: probes,
	}
	hosts := &hostFates{
		nodes: nodes, roster: roster, verdict: verdict, losses: losses, recovery: recovery, starter: starter, interruptions: interruptions, stdin: stdin,
		exchange: exchange, survival: survival, moves: moves,
	}
	return &attempt{
		lasting: l, alarms: alarms, nodes: nodes, roster: roster, verdict: verdict, policy: policy, teardown: teardown,
		exchange: exchange, stdin: stdin, hold: hold, probes: probes, starter: starter, arrivals: arrivals,
		rankRestarts: rankRestarts, ranks: ranks, interruptions: interruptions, losses: losses, hosts: hosts, survival: survival,
		journals: journals,
	}
}

func (a *attempt) begin() {
	a.verdict.phase = running
	a.starter.launchFirstGroup()
	a.arrivals.remindLater()
	if a.spec.Watch.Stalls != spec.Nobody {
		watchForStalls(a.spec.Watch.Stalls, a.alarms, a.verdict, a.probes)
	}
}

func (a *attempt) beginAfter(pause time.Duration) {
	a.verdict.phase = pausing
	a.alarms.setAfter(new(alarm), pause, func() {
		if a.verdict.phase == pausing {
			a.begin()
		}
	})
}

func (a *attempt) take(event Event) {
	switch event := event.(type) {
	case Reported:
		if n := a.nodes.all[event.Node]; n.isInUse() {
			a.receive(n, event.Report)
		}
	case Joined:
		a.arrivals.joined(event.Request)
	case Lost:
		a.hosts.lost(event)
	case HostSignalled:
		a.hosts.signalled(event)
	case Stored:
		a.journals.stored(event)
	case Mailed:
		a.exchange.read(event.Letter)
	case NameServerLost:
		a.hasNameServer = false
		a.exchange.nameServerLost()
	case Asked:
		a.probes.ask(event.Depth, func(overview Overview) {
			overview.ID = event.ID
			a.step.effects.Overviews = append(a.step.effects.Overviews, overview)
		})
	case Signalled:
		a.interruptions.signalled(event.Signal)
	case Resized:
		a.nodes.orderAll(msg.Resize{Rows: event.Rows, Columns: event.Columns})
	case Read:
		a.stdin.passRead(event)
	case Typed:
		a.stdin.pass(msg.Input{Offer: true})
	case Fault:
		a.losses.add(loss{kind: lostFile, subject: event.File, cause: event.Cause})
		a.verdict.fail(failure{kind: lastingFault, status: event.Status, cause: event.Cause})
	}
}

func (a *attempt) receive(n *node, report msg.Report) {
	switch report := report.(type) {
	case msg.FreePort:
		a.starter.portFound(report)
	case msg.Launched:
		a.starter.launched(n, report)
		if g := a.roster.groups[report.Group]; g != nil {
			a.ranks.failWhoNeverInited(g)
		}
	case msg.LaunchFailed:
		if n.isRemote {
			report.Cause = "on " + n.host + ", " + report.Cause
		}
		a.starter.launchFailed(report)
	case msg.Spawn:
		a.starter.spawn(n, report)
	case msg.Fence, msg.Waiting, msg.Request, msg.Fetch, msg.Fetched:
		a.exchange.receive(n, report)
	case msg.InputTaken:
		a.stdin.taken(n, report)
	case msg.Probed:
		a.probes.answered(n, report)
	case msg.Remark:
		a.step.notify(report.Text)
	case msg.Broken:
		if report.IsOfHost {
			report.Cause = "on " + n.host + ", " + report.Cause
		}
		a.verdict.failNode(n, failure{kind: fault, status: cmp.Or(report.Status, msg.StatusInternal), cause: report.Cause})
	case msg.Lingering:
		a.teardown.lingering(n, report)
	case msg.Done:
		a.stdin.noteRead(report.InputRead)
		if n.stage == active && a.verdict.phase == running {
			a.hosts.lost(Lost{Node: n.index, Cause: cmp.Or(n.leavingFor, n.host+" has left the job")})
		} else {
			a.teardown.done(n, report)
		}
	default:
		a.ranks.receive(report)
	}
}

// settle has three stages. The failures are judged first, since all else depends on whether the job goes on. Then the parts
// that wait for some state of the ranks look at it; their order does not matter. The nodes are told to finish last.
func (a *attempt) settle() {
	for f := range a.verdict.failuresBeyondDoubt() {
		a.actOn(f)
	}

	a.hold.settle()
	a.probes.settle()
	a.interruptions.settle()
	a.arrivals.settle()
	a.losses.settle()
	a.teardown.settle()

	if a.verdict.phase == running && a.roster.live == 0 && !a.verdict.isInDoubt() && !a.nodes.isAnyLeaving() {
		a.survival.allRanksEnded()
		a.exchange.peers.sayDone()
		a.teardown.finishAll()
	}
}

// actOn carries out what [policy.outcomeOf] says.
func (a *attempt) actOn(f failure) {
	switch a.policy.outcomeOf(f) {
	case restartRank:
		a.rankRestarts.restart(f)
	case awaitMove:
	case dropRank:
		a.verdict.decideAndTell(f)
		a.exchange.barriers.dropRank(f.rank)
	case outliveRank:
		a.survival.outliveRank(f)
	case runOn:
		a.verdict.decideAndTell(f)
	case stopRanks:
		a.teardown.stopFor(f, a.consequenceOf(f))
	}
}

// consequenceOf returns the end of the line about a failure that stops the job.
func (a *attempt) consequenceOf(f failure) string {
	if f.rank == nil {
		return ""
	}
	others := a.roster.present()
	if !f.rank.ended {
		others--
	}
	return stoppingClause(a.plan.Arrival, others, "other rank")
}

// isOver reports whether all nodes are done, and nothing is left to say to them.
func (a *attempt) isOver() bool {
	phase := a.verdict.phase
	return (phase == finishing || phase == stopping) && a.nodes.inUse == 0 && !a.interruptions.isUnderWay()
}
