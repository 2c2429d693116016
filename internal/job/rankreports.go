package job

import (
	"fmt"
	"strconv"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// statusWait is how long a rank whose connection has closed, or that has aborted without a code, may take to end, and so
// to show the cause.
const statusWait = 3 * time.Second

// signalWait is how much later than a rank mpiexec may get a signal that was sent to both.
const signalWait = 50 * time.Millisecond

const withoutInit = " and never called MPI_Init or PMI's init, which other ranks did"

// groupConduct is what rankReports keeps in each group.
type groupConduct struct {
	inits         int // ranks that have sent one
	exitedNonzero bool
	// neverInited is the first rank that has ended without init. It fails the job if another inits.
	neverInited *failure
	// endedUninited is the last rank that has ended so, in any way. The others may have been told to run on without it.
	endedUninited *rank
	speaksPMIx    bool
	isSeenInMPI   bool // A rank has connected by PMIx, or with an MPI library loaded.
}

// awaitsEveryInit reports whether ranks of the group are in MPI_Init, which waits for all of them where the job cannot see it:
// in libpmix, or in MPICH's shared memory. So they cannot run on without one that has never called it.
func (g *group) awaitsEveryInit() bool { return g.inits > 0 && (g.isSeenInMPI || g.mpi > spec.NoMPI) }

// rankReports follows each rank from its start to its exit. It tells the other parts, and says which reports are failures.
type rankReports struct {
	*lasting
	roster      *roster
	verdict     *verdict
	policy      policy
	losses      *losses
	exchange    *exchange
	stdin       *stdinRelay
	checkpoints *checkpoints
	hold        *hold
	starter     *starter
	arrivals    *arrivals
	survival    *survival
	journals    *journals

	exits exitTable
}

// receive ignores a report that is not about a rank of the job.
func (rr *rankReports) receive(report msg.Report) {
	about, isAboutRank := report.(interface{ About() msg.Proc })
	if !isAboutRank {
		return
	}
	r := rr.roster.find(about.About())
	if r == nil {
		return
	}
	switch report := report.(type) {
	case msg.Started:
		rr.started(r, report)
	case msg.Inited:
		rr.inited(r, report.Service)
	case msg.HasMPI:
		r.group.isSeenInMPI = true
		rr.failWhoNeverInited(r.group)
	case msg.Finalized:
		rr.finalized(r)
	case msg.Disconnected:
		rr.disconnected(r)
	case msg.Aborted:
		rr.aborted(r, report)
	case msg.Violated:
		rr.verdict.fail(misconductOf(r, msg.StatusFailed, "broke the protocol: "+report.Cause))
	case msg.StoppedByTerminal:
		did := "was stopped by " + signalName(report.Signal) + " for using /dev/tty, which only a rank under -interactive or -panes may"
		rr.verdict.fail(misconductOf(r, msg.StatusSignalBase+int(report.Signal), did))
	case msg.Alone:
		rr.alone(r, report)
	case msg.Journaled:
		rr.journals.serve(r, report)
	case msg.Exited:
		rr.exited(r, report)
	}
}

func (rr *rankReports) started(r *rank, report msg.Started) {
	r.pid = report.PID
	r.began, r.since = rr.step.now, rr.step.now
	r.node().hasRunRanks = true
	if rr.step.keepsLog {
		rr.step.log(rr.startEntry(r))
	}
	rr.recovery.markers.noteHome(r)
	rr.hold.rankStarted(r)
	if r.start > 0 && r.group.index == 0 && rr.spec.Node.Stdin.Has(r.number) {
		rr.stdin.addReader(r)
	}
	if r.absent { // It has dialled in.
		r.peer = report.Peer
		rr.arrivals.arrived(r, report.Peer)
	}
	if rr.spec.Node.Placement.ReportBindings {
		rr.step.notify(r.String() + " " + describeBinding(report.CPUs))
	}
}

func describeBinding(cpus []int) string {
	switch len(cpus) {
	case 0:
		return "is not bound"
	case 1:
		return "is bound to CPU " + spec.Ranges(cpus)
	}
	return "is bound to CPUs " + spec.Ranges(cpus)
}

func (rr *rankReports) inited(r *rank, service msg.Service) {
	g, before := r.group, r.state
	if service == msg.PMIx {
		g.isSeenInMPI, g.speaksPMIx = true, true
		rr.exchange.post.announce()
	}
	r.state = inited
	switch before {
	case finalized:
		r.since = rr.step.now
	case uninited:
		g.inits++
		if g.mpi > spec.NoMPI {
			rr.checkpoints.beginIfReady(g)
		}
	}
	rr.verdict.suspects.remove(r, awaitingExit) // It has connected anew.
	rr.failWhoNeverInited(g)
}

// failWhoNeverInited is for when more is known of a group's use of PMI.
func (rr *rankReports) failWhoNeverInited(g *group) {
	if g.neverInited != nil && g.inits > 0 {
		rr.verdict.fail(*g.neverInited)
	}
	if r := g.endedUninited; r != nil && r.dropped && g.awaitsEveryInit() {
		rr.verdict.fail(deathOf(r, withoutInit))
	}
}

func (rr *rankReports) finalized(r *rank) {
	if r.state == inited {
		r.state, r.since = finalized, rr.step.now
		rr.verdict.suspects.remove(r, awaitingExit)
	}
}

func (rr *rankReports) disconnected(r *rank) {
	if r.state != inited {
		return
	}
	rr.exchange.attributes.stopWaiting(r)
	rr.journals.rankFailing(r)
	if rr.policy.mayRestart(r) {
		rr.exchange.barriers.reopenFor(r)
	}
	f := misconductOf(r, msg.StatusFailed, "closed its PMI connection before finalize")
	rr.verdict.fail(f.inDoubt(awaitingExit, rr.step.now.Add(statusWait)))
}

func (rr *rankReports) aborted(r *rank, report msg.Aborted) {
	if !report.CodeFollows || r.ended {
		rr.verdict.fail(abortOf(r, report))
		return
	}
	r.abort = &report
	withoutCode := abortOf(r, msg.Aborted{Code: msg.StatusFailed, Text: report.Text})
	rr.verdict.fail(withoutCode.inDoubt(awaitingExit, rr.step.now.Add(statusWait)))
}

// completedAbort is for a rank that has aborted without a code, and has now ended.
func completedAbort(r *rank) failure {
	report := *r.abort
	if r.exit.signal != 0 || r.exit.unseen {
		report.Code = msg.StatusFailed
	} else if r.exit.code != 0 {
		report.Code = r.exit.code
	}
	return abortOf(r, report)
}

func abortOf(r *rank, report msg.Aborted) failure {
	status := report.Code & 0xff
	if status == 0 && report.Code != 0 {
		status = msg.StatusFailed
	}
	did := "aborted the job with code " + strconv.Itoa(report.Code)
	if report.Text != "" {
		did += fmt.Sprintf(" (%.300s)", report.Text)
	}
	return misconductOf(r, status, did)
}

// alone fails the job even if the rank has ended meanwhile, and for good, since another attempt would go the same way.
func (rr *rankReports) alone(r *rank, report msg.Alone) {
	if rr.verdict.phase == stopping {
		return
	}
	cause := fmt.Sprintf("%v runs %.100s as an MPI world of one, not of %d: %.500s", r, report.Program, len(r.group.ranks), report.Cause)
	rr.verdict.fail(failure{kind: lastingFault, rank: r, status: msg.StatusFailed, cause: cause})
}

func (rr *rankReports) exited(r *rank, report msg.Exited) {
	if r.ended {
		return
	}
	g := r.group
	rr.recordExit(r, report)
	rr.roster.end(r)
	rr.arrivals.rankEnded(r)
	mayRestart := rr.policy.mayRestart(r)
	if !mayRestart {
		rr.exchange.attributes.releaseIfHopeless(g, r.domain)
	}
	rr.exchange.rankEnded(r)
	rr.survival.rankExited(r)
	if rr.verdict.phase != running {
		if rr.checkpoints.isLastUnderWay && r.exit.signal != 0 && !endsAJob(r.exit.signal) {
			rr.losses.add(loss{kind: lostSave, subject: r.proc().String(), cause: deathOf(r, " during the last checkpoint").cause})
		}
		return
	}

	if mayRestart {
		rr.exchange.barriers.reopenFor(r)
	}
	rr.judgeExit(r)
	rr.journals.rankExited(r)
	rr.exchange.barriers.rankEnded(r)
	if g.live == 0 && !g.exitedNonzero {
		rr.groupEndedWell(g)
	}
	if !mayRestart {
		rr.starter.retireIfEnded(g)
	}
}

// judgeExit tells the verdict of an exit that is a failure.
func (rr *rankReports) judgeExit(r *rank) {
	g, now := r.group, rr.step.now
	if r.exit.status() != 0 {
		g.exitedNonzero = true
	}
	if r.state == uninited {
		g.endedUninited = r
	}
	switch {
	case r.abort != nil:
		rr.verdict.fail(completedAbort(r))
	case endsAJob(r.exit.signal): // systemd and schedulers signal every process, in any order.
		rr.verdict.fail(deathOf(r, "").inDoubt(awaitingSignal, now.Add(signalWait)))
	case r.exit.signal == syscall.SIGKILL && g.needsEveryRank() && r.node().isRemote: // Its whole host may follow, for one restart.
		rr.verdict.fail(deathOf(r, "").inDoubt(awaitingSignal, now.Add(signalWait)))
	case r.exit.signal != 0:
		rr.verdict.fail(deathOf(r, ""))
	case r.state == inited && r.exit == exit{} && !outlives(rr.spec, r): // MPICH 5 finalizes in an exit handler, which _exit skips.
		rr.verdict.fail(deathOf(r, " before finalize").inDoubt(awaitingGroup, now.Add(rr.spec.Grace)))
	case r.state == inited || (r.exit.unseen && r.state != finalized):
		f := deathOf(r, " before finalize")
		f.mayBeAbort = g.mpi >= spec.MPILinked && r.exit.code != 0
		rr.verdict.fail(f)
	case r.state == uninited && g.inits > 0:
		rr.verdict.fail(deathOf(r, withoutInit))
	default:
		if r.state == uninited && g.neverInited == nil {
			g.neverInited = new(deathOf(r, withoutInit))
		}
		if r.exit.code != 0 {
			f := deathOf(r, "")
			f.kind = badStatus
			rr.verdict.fail(f)
		}
	}
}

// groupEndedWell is for a group whose ranks have all exited with status 0.
func (rr *rankReports) groupEndedWell(g *group) {
	rr.verdict.suspects.removeGroup(g, awaitingGroup)
	// Such a program may have ended before its node could see it run alone.
	if g.mpi == spec.MPIWrapped && g.inits == 0 && len(g.ranks) > 1 && rr.verdict.suspects.grave == 0 {
		rr.step.notify(fmt.Sprintf("the program links MPI, but none of its %d ranks connected; any that called MPI_Init ran as a world of one", len(g.ranks)))
	}
}
