package job

import (
	"cmp"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// statusWait is how long a rank whose connection has closed may take to end, and so to show the cause.
const statusWait = 3 * time.Second

// signalWait is how much later than a rank mpiexec may get a signal that was sent to both.
const signalWait = 50 * time.Millisecond

// An exit is how a process ended.
type exit struct {
	code        int
	signal      syscall.Signal
	unseen      bool
	outOfMemory bool
}

func (e exit) status() int { return msg.Exited{Code: e.code, Signal: e.signal}.Status() }

func (e exit) failureStatus() int { return cmp.Or(e.status(), msg.StatusFailed) }

func (e exit) String() string {
	how := "exited with status " + strconv.Itoa(e.code)
	if e.unseen {
		how = "lost its connection"
	} else if e.signal != 0 {
		how = "was killed by " + signalName(e.signal)
	}
	if e.outOfMemory {
		how += " (out of memory)"
	}
	return how
}

func signalName(signal syscall.Signal) string {
	return cmp.Or(unix.SignalName(signal), "signal "+strconv.Itoa(int(signal)))
}

func (j *Job) hostOf(g *group, number int) string {
	r := &g.ranks[number]
	return cmp.Or(r.peer, j.nodes[r.node].host)
}

func (j *Job) placeOf(g *group, number int) string {
	where := j.hostOf(g, number)
	if pid := g.ranks[number].pid; pid != 0 {
		where += ", pid " + strconv.Itoa(pid)
	}
	return where
}

func (j *Job) nameOf(g *group, number int) string {
	return fmt.Sprintf("%v (%s)", msg.Proc{Group: g.Group, Rank: number}, j.placeOf(g, number))
}

// failureOf describes a failure of a rank: what it did follows its name.
func (j *Job) failureOf(g *group, number, status int, did string) failure {
	return failure{group: g, rank: number, status: status, cause: j.nameOf(g, number) + " " + did}
}

// deathOf is failureOf for a rank that has ended: the circumstances follow how it did.
func (j *Job) deathOf(g *group, number int, circumstances string) failure {
	how := g.ranks[number].exit
	f := j.failureOf(g, number, how.failureStatus(), how.String()+circumstances)
	f.isDeath = true
	return f
}

func (j *Job) rankFails(proc msg.Proc, status int, did string) {
	if g, _ := j.find(proc); g != nil {
		j.fail(j.failureOf(g, proc.Rank, status, did))
	}
}

func (j *Job) started(report msg.Started) {
	g, r := j.find(report.Proc)
	if r == nil {
		return
	}
	r.pid, r.began, r.since, j.nodes[r.node].started = report.PID, j.now, j.now, true
	j.recordRankStart(g, report.Rank)
	j.noteHome(g, report.Rank)
	j.noteHeld(g, report.Rank)
	if r.start > 0 {
		j.resumeStdin(report.Proc)
	}
	if j.plan.Arrival == place.Dialling {
		r.peer = report.Peer
		j.arrived(g, report.Rank, report.Peer)
	}
	if !j.spec.Node.Placement.ReportBindings {
		return
	}
	binding := "is not bound"
	if len(report.CPUs) == 1 {
		binding = "is bound to CPU " + spec.Ranges(report.CPUs)
	} else if len(report.CPUs) > 1 {
		binding = "is bound to CPUs " + spec.Ranges(report.CPUs)
	}
	j.notify(j.nameOf(g, report.Rank) + " " + binding)
}

func (j *Job) inited(proc msg.Proc) {
	g, r := j.find(proc)
	if r == nil {
		return
	}
	switch r.state {
	case finalized:
		r.since = j.now
	case uninited:
		if g.inits++; g.linksMPI {
			j.beginCheckpoints(g)
		}
	}
	r.state, g.usesPMI = inited, true
	j.suspects.clear(g, proc.Rank, awaitingExit) // it has connected anew
	if g.neverInited != nil {
		j.fail(*g.neverInited)
	}
}

func (j *Job) finalized(proc msg.Proc) {
	if g, r := j.find(proc); r != nil && r.state == inited {
		r.state, r.since = finalized, j.now
		j.suspects.clear(g, proc.Rank, awaitingExit)
	}
}

func (j *Job) disconnected(proc msg.Proc) {
	if g, r := j.find(proc); r != nil && r.state == inited {
		if r.domain != nil {
			r.domain.stopWaiting(proc.Rank)
		}
		j.reopenFences(g, proc.Rank)
		f := j.failureOf(g, proc.Rank, msg.StatusFailed, "closed its PMI connection before finalize")
		f.doubt, f.until = awaitingExit, j.now.Add(statusWait)
		j.fail(f)
	}
}

func (j *Job) aborted(report msg.Aborted) {
	status := report.Code & 0xff
	if status == 0 && report.Code != 0 {
		status = msg.StatusFailed
	}
	did := "aborted the job with code " + strconv.Itoa(report.Code)
	if report.Text != "" {
		did += fmt.Sprintf(" (%.300s)", report.Text)
	}
	j.rankFails(report.Proc, status, did)
}

// alone fails the job even if the rank has ended meanwhile, and for good, since another attempt would go the same way.
func (j *Job) alone(report msg.Alone) {
	g, _ := j.find(report.Proc)
	if g == nil || j.phase == stopping {
		return
	}
	did := fmt.Sprintf("runs %.100s as an MPI world of one, not of %d: %.500s", report.Program, len(g.ranks), report.Cause)
	f := j.failureOf(g, report.Rank, msg.StatusFailed, did)
	f.isFault, j.history.isFinal = true, true
	j.fail(f)
}

func (j *Job) exited(report msg.Exited) {
	g, r := j.find(report.Proc)
	if r == nil || r.ended {
		return
	}
	r.exit = exit{report.Code, report.Signal, report.Unseen, report.OutOfMemory}
	r.cpu, r.peakMemory = report.CPU, report.PeakMemory
	j.recordRankExit(g, report.Rank)
	if j.spec.PrintExitCodes {
		j.exits.add(report.Proc, r.exit)
	}
	j.markEnded(g, r)
	if j.phase != running {
		return
	}
	j.reopenFences(g, report.Rank)
	j.weighExit(g, report.Rank)
	j.leaveBarriers(g, report.Rank)
	j.leaveMeetings(report.Proc, r.node)
	if g.live == 0 && !g.exitedNonzero {
		j.suspects.clearGroup(g, awaitingGroup)
	}
	// Such a program may have ended before its node could see it run alone. One that fails has said more itself.
	if g.live == 0 && g.wrapsMPI && !g.usesPMI && len(g.ranks) > 1 && !g.exitedNonzero && !j.suspects.anyFatal() {
		j.notify(fmt.Sprintf("the program links MPI, but none of its %d ranks connected; any that called MPI_Init ran as a world of one", len(g.ranks)))
	}
	if !j.mayRevive(r) {
		j.retireIfEnded(g)
	}
}

func (j *Job) weighExit(g *group, number int) {
	r := &g.ranks[number]
	failed := func(how string) failure { return j.deathOf(g, number, how) }
	g.exitedNonzero = g.exitedNonzero || r.exit.status() != 0
	switch {
	case EndsAJob(r.exit.signal): // systemd and schedulers signal every process, in any order
		f := failed("")
		f.doubt, f.until = awaitingSignal, j.now.Add(signalWait)
		j.fail(f)
	case r.exit.signal != 0:
		j.fail(failed(""))
	case r.state == inited || (r.exit.unseen && r.state != finalized):
		f := failed(" before finalize")
		f.mayBeAbort = g.runsMPI && r.exit.code != 0
		if r.exit == (exit{}) { // MPICH 5 finalizes in an exit handler, which _exit skips
			f.doubt, f.until = awaitingGroup, j.now.Add(j.spec.Grace)
		}
		j.fail(f)
	case r.state == uninited && g.usesPMI:
		j.fail(failed(withoutInit))
	default:
		if r.state == uninited && g.neverInited == nil {
			f := failed(withoutInit)
			g.neverInited = &f
		}
		if r.exit.code != 0 {
			f := failed("")
			f.othersRunOn, f.isDeath = true, false
			j.fail(f)
		}
	}
}

const withoutInit = " and never called MPI_Init or PMI's init, which other ranks did"
