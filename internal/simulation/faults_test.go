package simulation

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/internal/job"
)

// forever outlasts every limit of Muster's. It stands for the hours after which TCP gives up.
const forever = 5 * time.Minute

// A fault strikes some time after a step of the job, so that the short phases get their share.
type fault struct {
	kind   *faultKind
	step   int
	delay  time.Duration
	victim int // chooses among those that there are then
	length time.Duration
}

type faultKind struct {
	strike func(w *world, f fault)
	class  faultClass
	weight int
}

// A faultClass says what may be expected of a job after a fault.
type faultClass int

const (
	isDeath      faultClass = iota // of one rank
	isSignal                       // All ranks are to get their grace.
	isBreakdown                    // Some ranks may be lost at once.
	isDelay                        // The job is to succeed.
	isSlowReader                   // The same, and other ranks are not to notice.
)

var (
	rankKilled  = &faultKind{killRank, isDeath, 4}
	agentKilled = &faultKind{onAgent(killAgent), isBreakdown, 2}
	hostDown    = &faultKind{takeHostDown, isBreakdown, 2} // It strikes before the job begins.

	linkAndSSHCut       = &faultKind{onAgent(cutLinkAndSSH), isBreakdown, 2}
	allocationSuspended = &faultKind{suspendAllocation, isDelay, 1}
	diskFull            = &faultKind{fillDisk, isBreakdown, 1}

	faultKinds = []*faultKind{
		rankKilled, agentKilled, hostDown,
		{killMpiexec, isBreakdown, 1},
		{onAgent(crashHost), isBreakdown, 2},
		{onAgent(killSSH), isBreakdown, 1},
		{onAgent(cutLink), isBreakdown, 3},
		linkAndSSHCut,
		{onAgent(stallAgent), isBreakdown, 2},
		{stallMpiexec, isBreakdown, 2},
		diskFull,
		{onAgent(slowLink), isDelay, 1},
		{onAgent(cutPeerLinks), isDelay, 2},
		{suspendMpiexec, isDelay, 2},
		allocationSuspended,
		{signalMpiexec, isSignal, 3},
		{onAgent(shutHostDown), isSignal, 2},
		{signalAll, isSignal, 3},
		{stickReader, isSlowReader, 3},
	}
)

func drawFault(random *rand.Rand, s scenario, kinds []*faultKind) fault {
	var lots []*faultKind
	for _, kind := range kinds {
		lots = append(lots, slices.Repeat([]*faultKind{kind}, kind.weight)...)
	}
	steps := (4 + 4*s.ranks + s.rounds*len(s.slots)) * pick(random, 1, 1, 2)
	longest := pick(random, time.Millisecond, 30*time.Millisecond)
	if s.has(worksLong) {
		longest = pick(random, longest, 3*time.Second)
	}
	return fault{
		kind: pick(random, lots...), step: random.IntN(steps), delay: time.Duration(random.Int64N(int64(longest))), victim: random.IntN(60),
		length: pick(random, hostTimeout/4, hostTimeout, 3*hostTimeout) + time.Duration(random.Int64N(int64(hostTimeout/2))),
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// strike is noted only if the fault has found a victim.
func (w *world) strike(f fault, format string, args ...any) {
	w.note("FAULT: "+format, args...)
	w.struck = append(w.struck, f.kind.class)
}

// deadlySignals give each death of an attempt a status of its own, more often than not.
var deadlySignals = []syscall.Signal{syscall.SIGKILL, syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGABRT, syscall.SIGFPE, syscall.SIGILL}

func killRank(w *world, f fault) {
	if ranks := w.livingRanks(); len(ranks) > 0 {
		victim := ranks[f.victim%len(ranks)]
		w.strike(f, "%v is killed", victim.Proc)
		victim.die(pick(w.random, deadlySignals...))
	}
}

func killMpiexec(w *world, f fault) {
	w.strike(f, "mpiexec is killed")
	w.wasKilled = true
	w.mpiexec.die()
}

func onAgent(strike func(w *world, f fault, agent *process)) func(*world, fault) {
	return func(w *world, f fault) {
		if agents := w.livingAgents(); len(agents) > 0 {
			strike(w, f, agents[f.victim%len(agents)])
		}
	}
}

func killAgent(w *world, f fault, agent *process) {
	w.strike(f, "the agent on %s is killed", agent.host)
	w.faultyHosts[agent.host] = true
	agent.die()
}

func takeHostDown(w *world, f fault) {
	if host := w.scenario.hostName(f.victim % len(w.scenario.slots)); host != ownHost {
		w.strike(f, "%s takes no more logins", host)
		w.faultyHosts[host], w.downHosts[host] = true, true
	}
}

func crashHost(w *world, f fault, agent *process) {
	w.strike(f, "%s crashes", agent.host)
	w.faultyHosts[agent.host], w.downHosts[agent.host] = true, true
	for _, end := range agent.links {
		end.wire.cutFor(forever)
	}
	agent.die()
}

func killSSH(w *world, f fault, agent *process) {
	w.strike(f, "the ssh to %s ends", agent.host)
	w.faultyHosts[agent.host] = true
	agent.uplink().peer.breakDown()
}

func cutLink(w *world, f fault, agent *process) {
	length := pick(w.random, f.length, forever)
	w.strike(f, "the link to %s is cut for %v", agent.host, length.Round(time.Millisecond))
	w.faultyHosts[agent.host] = true
	agent.uplink().wire.cutFor(length)
}

func cutLinkAndSSH(w *world, f fault, agent *process) {
	w.strike(f, "the link to %s is cut", agent.host)
	w.faultyHosts[agent.host] = true
	agent.uplink().wire.cutFor(forever)
	w.at(w.within(hostTimeout/2), func() { killSSH(w, f, agent) })
}

func slowLink(w *world, f fault, agent *process) {
	w.strike(f, "the link to %s gets slow", agent.host)
	agent.uplink().wire.latency = hostTimeout / 8
}

func stallAgent(w *world, f fault, agent *process) {
	w.strike(f, "the agent on %s stalls for %v", agent.host, f.length.Round(time.Millisecond))
	w.faultyHosts[agent.host] = true
	agent.stallFor(f.length)
}

func stallMpiexec(w *world, f fault) {
	w.strike(f, "mpiexec stalls for %v", f.length.Round(time.Millisecond))
	w.mpiexec.stallFor(f.length)
}

func suspendMpiexec(w *world, f fault) {
	w.mpiexec.run(func() {
		if w.isSuspended { // mpiexec stops and resumes in one call, so no other Ctrl-Z comes between.
			return
		}
		w.isSuspended = true
		w.strike(f, "Ctrl-Z, for %v", f.length.Round(time.Millisecond))
		w.command.Step(job.Signalled{Signal: syscall.SIGSTOP})
		w.mpiexec.Defer(func() {
			w.mpiexec.stallFor(f.length)
			w.mpiexec.Defer(func() {
				w.isSuspended = false
				w.command.Step(job.Signalled{Signal: syscall.SIGCONT})
			})
		})
	})
}

// suspendAllocation is scontrol suspend for an mpiexec that is outside the allocation, as under salloc.
func suspendAllocation(w *world, f fault) {
	if w.scenario.fanout > 0 && !w.scenario.has(relays) { // Agents that srun starts never start each other.
		return
	}
	agents := w.livingAgents()
	w.strike(f, "the allocation is suspended for %v", f.length.Round(time.Millisecond))
	for _, agent := range agents {
		agent.run(agent.agent.ExpectSuspension)
	}
	w.at(w.now.Add(2*time.Second), func() {
		for _, agent := range agents {
			agent.stallFor(f.length)
			agent.freezeRanksFor(f.length)
			agent.wasFrozen = true
		}
	})
}

func signalMpiexec(w *world, f fault) {
	w.strike(f, "mpiexec gets SIGTERM")
	w.rules.noteOutsideSignal()
	w.signalMpiexec()
}

func (w *world) signalMpiexec() {
	w.mpiexec.run(func() { w.command.Step(job.Signalled{Signal: syscall.SIGTERM}) })
}

func shutHostDown(w *world, f fault, agent *process) {
	w.strike(f, "%s shuts down, and its agent gets SIGTERM", agent.host)
	w.faultyHosts[agent.host], w.downHosts[agent.host] = true, true
	w.rules.noteOutsideSignal()
	agent.run(func() { agent.agent.Signalled(syscall.SIGTERM) })
}

// signalAll reaches the processes in any order, as a scheduler does.
func signalAll(w *world, f fault) {
	spread := pick(w.random, 30*time.Millisecond, time.Second)
	w.strike(f, "within %v, mpiexec and each agent get SIGTERM", spread)
	for _, agent := range w.livingAgents() {
		w.faultyHosts[agent.host] = true // Until mpiexec has had its own, that is a shutdown.
		w.at(w.within(spread), func() {
			if !agent.isDead {
				w.rules.noteOutsideSignalOnce()
				agent.run(func() { agent.agent.Signalled(syscall.SIGTERM) })
			}
		})
	}
	w.at(w.within(spread), func() {
		w.rules.noteOutsideSignalOnce()
		w.signalMpiexec()
	})
}

func stickReader(w *world, f fault) {
	if out := w.files.outputOf(0, f.victim%w.scenario.ranks); out != nil && out.canStick {
		w.strike(f, "the reader of %s takes nothing for %v", out.name, (2 * f.length).Round(time.Millisecond))
		out.stuckUntil = later(out.stuckUntil, w.now.Add(2*f.length))
		w.at(out.stuckUntil.Add(-time.Millisecond), w.rules.checkWhoIsSlowed)
	}
}

func fillDisk(w *world, f fault) {
	if out := w.files.outputOf(0, f.victim%w.scenario.ranks); out != nil {
		w.strike(f, "the disk of %s is full", out.name)
		out.failure = syscall.ENOSPC
	}
}
