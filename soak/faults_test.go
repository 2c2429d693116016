package soak

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// A fault is a kind of trouble.
type fault struct {
	name   string
	styles []*style
	// prepare comes before the job is arranged. What it returns is called once the job has been started: it makes the
	// trouble, says which verdicts are then right, and reports whether it has found its victim.
	prepare      func(*trial) (strike func() bool)
	needsCluster bool
	isHarmless   bool // it may strike and leave no sign in the verdict
}

func faultsFor(onCluster bool) []*fault {
	withAgents, withWires := []*style{standIn, shipped, ssh, launched}, []*style{ssh, launched, joined}
	onThisHost := []*style{local, cliques, standIn, joined}
	all := []*fault{
		{name: "link silent", styles: withWires, prepare: cutLink(deafen), needsCluster: true}, // the slow ones first, for the sake of a short soak
		{name: "agent frozen", styles: withAgents, prepare: freezeAgent},
		{name: "link closed", styles: withWires, prepare: cutLink(hangUp, reset)},
		{name: "none", styles: allStyles},
		{name: "rank killed", styles: allStyles, prepare: killRank},
		{name: "keeper killed", styles: allStyles, prepare: killKeeper},
		{name: "agent killed", styles: withAgents, prepare: killAgent},
		{name: "ssh killed", styles: []*style{ssh}, prepare: killSSH, needsCluster: true},
		{name: "join killed", styles: []*style{joined}, prepare: killJoin},
		{name: "mpiexec killed", styles: byMpiexec, prepare: killMpiexec},
		{name: "mpiexec signalled", styles: byMpiexec, prepare: signalMpiexec},
		{name: "few descriptors", styles: onThisHost, prepare: limitDescriptors},
		{name: "server out of descriptors", styles: []*style{launched, joined}, prepare: starveServer, isHarmless: true},
		{name: "few processes", styles: onThisHost, prepare: limitProcesses, needsCluster: true},
		{name: "processes used up", styles: onThisHost, prepare: useUpProcesses, needsCluster: true},
		{name: "disk full: -outfile", styles: []*style{local, cliques, standIn, launched}, prepare: fillOutputDisk, needsCluster: true},
		{name: "disk full: -events", styles: []*style{local, cliques, standIn, launched}, prepare: fillEventsDisk, needsCluster: true},
		{name: "disk full: TMPDIR", styles: []*style{shipped}, prepare: fillTemporaryDisk, needsCluster: true, isHarmless: true},
	}
	return slices.DeleteFunc(all, func(f *fault) bool { return f.needsCluster && !onCluster })
}

// atSomeMoment strikes a node at any time from the launch to the end. Half the jobs race it to their end, and half are held.
func (t *trial) atSomeMoment(strike func(victim *node) bool) func() bool {
	t.held = t.sure || t.chance(2)
	return func() bool {
		steps, pause := t.size*(1+t.rounds), 3*time.Millisecond // as far as a held job gets
		if !t.held {
			steps += 2 * t.size
		}
		switch {
		case !t.sure && t.chance(4):
			steps, pause = 0, t.style.launchTime
		case t.held || t.chance(2): // or else as it winds down
			steps = 1 + t.rand.IntN(steps)
		}
		victim, pause := pick(t, t.nodes...), time.Duration(t.rand.Int64N(int64(pause)))
		// A join that comes after its job has failed begins another, and rightly waits for ever.
		mustStart := t.style == joined || t.sure
		if !t.journal.await(func() bool {
			return t.journal.steps >= steps && (!mustStart || !slices.Contains(t.journal.ranks, progress{}))
		}) {
			return false
		}
		time.Sleep(pause)
		t.tell("the victim is on %s, %v after step %d", victim.name, pause, steps)
		return strike(victim)
	}
}

// locate waits for a process of a node, and returns 0 if the job ends first. Above a rank is its keeper, and then its agent.
func (t *trial) locate(n *node, r role) (pid int) {
	for {
		keeper, _ := sys.ReadProcess(t.journal.of(pick(t, n.ranks...)).keeper)
		candidates := []process{{keeper}, process{keeper}.parent()}
		if t.style == standIn || t.style == shipped || t.style == joined {
			candidates = t.processes("SOAK_HOST=" + n.name)
		} else if n.wire == nil {
			candidates = t.processes()
		}
		candidates = slices.DeleteFunc(candidates, func(p process) bool { return !p.plays(r) })
		if len(candidates) > 0 {
			return pick(t, candidates...).PID
		}
		select {
		case <-t.over:
			return 0
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func (t *trial) locateAgent(n *node) (pid int) {
	if t.style == shipped {
		return t.locate(n, isLoginAgent)
	}
	return t.locate(n, isAgent)
}

// sever notes that a node is cut off, with those behind it.
func (t *trial) sever(n *node) {
	t.abrupt, n.severed = true, true
	for _, behind := range t.nodes[slices.Index(t.nodes, n):] {
		behind.severed = behind.severed || t.isChain
	}
}

// allowLoss takes a pattern for why a node that has been heard from is lost.
func (t *trial) allowLoss(n *node, why string) {
	t.sever(n)
	name := regexp.QuoteMeta(n.name)
	t.allow(125, `lost %s: (%s)( \(%s\))?`, name, why, n.rankNames())
	if t.isChain { // its own ranks may have ended before those of a node behind it
		for _, behind := range t.nodes[slices.Index(t.nodes, n)+1:] {
			t.allow(125, `lost %s: (%s); with it %s \(%s\)`, name, why, behind.name, behind.rankNames())
		}
	}
	if t.isLaunching(n) {
		t.allow(125, `cannot start %s( from \w+)?: .+ \(%s\)`, name, n.rankNames())
	}
}

// isLaunching reports whether none of a node's ranks has been heard from.
func (t *trial) isLaunching(n *node) bool {
	return !slices.ContainsFunc(n.ranks, func(rank int) bool { return t.journal.of(rank).pid != 0 })
}

func (n *node) rankNames() string {
	if len(n.ranks) == 1 {
		return fmt.Sprint("rank ", n.ranks[0])
	}
	return fmt.Sprintf("ranks %d[-,]%d", n.ranks[0], n.ranks[len(n.ranks)-1])
}

func (t *trial) isDeaf(rank int) bool {
	return slices.Contains(t.variables, fmt.Sprint("SOAK_DEAF=", rank))
}

func killRank(t *trial) func() bool {
	return t.atSomeMoment(func(n *node) bool {
		rank, s := pick(t, n.ranks...), pick(t, unix.SIGKILL, unix.SIGTERM, unix.SIGUSR1)
		if t.isDeaf(rank) {
			s = unix.SIGKILL
		}
		if !t.journal.await(func() bool { return t.journal.ranks[rank].pid != 0 }) {
			return false
		}
		pid := t.journal.of(rank).pid
		t.allow(128+int(s), `rank %d \(\S+, pid %d\) was killed by %s(, and a barrier waits for it)?(; stopping \d+ other ranks?)?`, rank, pid, unix.SignalName(s))
		return signal(pid, s)
	})
}

func killKeeper(t *trial) func() bool {
	return t.atSomeMoment(func(n *node) bool {
		pid := t.locate(n, isKeeper)
		n.lostKeeper = true
		t.allow(125, `on \S+, the keeper \(pid %d\) was killed by SIGKILL`, pid)
		return signal(pid, unix.SIGKILL)
	})
}

func killAgent(t *trial) func() bool {
	return t.atSomeMoment(func(n *node) bool {
		pid := t.locateAgent(n)
		if t.style == launched { // its server does not say how
			t.allowLoss(n, "its agent has ended")
		} else {
			t.allowLoss(n, "its agent was killed by SIGKILL")
		}
		return signal(pid, unix.SIGKILL)
	})
}

// expectSilence has all sides give up on a silent host soon.
func (t *trial) expectSilence() {
	t.options, t.servers = append(t.options, "-host-timeout", shortTimeout), t.impatient
	if t.style == joined {
		return
	}
	// So short a timeout may lose a second host after the verdict, and only the events tell of that.
	events := t.file("events")
	t.options = append(t.options, "-events", events)
	t.afterEnd = append(t.afterEnd, func() { t.tell("the events are:\n%s", must(os.ReadFile(events))) })
}

// freezeAgent stops it until the job has ended. It must then clear up as if its link had closed.
func freezeAgent(t *trial) func() bool {
	t.expectSilence()
	return t.atSomeMoment(func(n *node) bool {
		agent := seize(t.locateAgent(n))
		if agent == nil {
			return false
		}
		t.afterEnd = append(t.afterEnd, func() {
			_ = agent.Signal(unix.SIGCONT) // it may have been killed
			check(agent.Release())
		})
		t.allowLoss(n, "no answer for "+shortTimeout)
		return agent.Signal(unix.SIGSTOP) == nil
	})
}

func killSSH(t *trial) func() bool {
	return t.atSomeMoment(func(n *node) bool {
		if !t.awaitWire(n) {
			return false
		}
		t.allowLoss(n, "ssh was killed by SIGKILL")
		return slices.ContainsFunc(t.processes(), func(p process) bool {
			return p.plays(isSSH) && slices.Contains(p.list("cmdline"), n.name) && signal(p.PID, unix.SIGKILL)
		})
	})
}

func (t *trial) awaitWire(n *node) bool {
	select {
	case <-n.wire.used:
		return true
	case <-t.over:
		return false
	}
}

func cutLink(ways ...func(*net.TCPConn)) func(*trial) func() bool {
	return func(t *trial) func() bool {
		t.expectSilence() // which also bounds the tries to connect again
		return t.atSomeMoment(func(n *node) bool {
			if !t.awaitWire(n) {
				return false
			}
			if t.style == joined {
				t.allowLossOfJoin(n, verdict{125, "lost the server: .+"})
			} else {
				t.allowLoss(n, ".+")
			}
			n.wire.cut(pick(t, ways...))
			return true
		})
	}
}

// allowLossOfJoin takes the verdict of the victim itself.
func (t *trial) allowLossOfJoin(n *node, own verdict) {
	t.allow(125, `lost the pmiserv join on %s(: .+)? \(%s\)`, must(os.Hostname()), n.rankNames())
	n.command.verdicts = []verdict{own}
}

func killJoin(t *trial) func() bool {
	return t.atSomeMoment(func(n *node) bool {
		t.sever(n)
		t.allowLossOfJoin(n, verdict{-int(unix.SIGKILL), ""})
		return n.command.Process.Signal(unix.SIGKILL) == nil
	})
}

func killMpiexec(t *trial) func() bool {
	return t.atSomeMoment(func(n *node) bool {
		for _, each := range t.nodes {
			t.sever(each)
		}
		t.allow(-int(unix.SIGKILL), "")
		return n.command.Process.Signal(unix.SIGKILL) == nil
	})
}

func signalMpiexec(t *trial) func() bool {
	return t.atSomeMoment(func(n *node) bool {
		s := pick(t, unix.SIGTERM, unix.SIGTERM, unix.SIGHUP, unix.SIGINT)
		if slices.ContainsFunc(t.nodes, t.isLaunching) {
			t.abrupt = true // a login that is given up ends in its own time
		}
		if !slices.ContainsFunc(t.nodes, func(n *node) bool { return !t.isLaunching(n) }) {
			t.allow(-int(s), "") // it may have no handler yet
		}
		t.allow(128+int(s), `got %s(; stopping \d+ ranks?)?`, unix.SignalName(s))
		return n.command.Process.Signal(s) == nil
	})
}
