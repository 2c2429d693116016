package job

import (
	"fmt"
	"slices"
	"syscall"

	"github.com/muster/muster/internal/msg"
)

// A Blame says whose fault it is that a node is [Lost]. Only a host that is blamed is left out of later attempts.
type Blame uint8

// The blames.
const (
	BlameHost   Blame = iota
	BlameRelay        // A host between the job and this one is lost, and has been reported first.
	BlameNobody       // The process at this end of the link has stalled, so the host has rightly given it up.
	BlameSetup        // No host could be started so, as for want of ssh or of descriptors. A restart would not mend that.
	NoLoss            // The job has given up the host's start.
)

// spawnLostAHost names no host, since the line about the loss does.
const spawnLostAHost = "one of its hosts is lost"

// hostFates takes what becomes of whole hosts, and says what that means for their ranks and for the next attempt.
type hostFates struct {
	nodes         *nodeTable
	roster        *roster
	verdict       *verdict
	losses        *losses
	recovery      *recovery
	starter       *starter
	interruptions *interruptions
	stdin         *stdinRelay
	exchange      *exchange
	survival      *survival
	moves         *moves

	isRelayNamed bool // The last host that was lost by itself has a line.
}

// lost fails the job, unless the node was only about to start spawned groups, which then fail in its place, or
// the other ranks can outlive it.
func (h *hostFates) lost(lost Lost) {
	n := h.nodes.all[lost.Node]
	if lost.Blame == BlameHost && n.stage != unused && n.isRemote {
		h.recovery.loseHost(n, lost.Cause)
	}
	if lost.Blame != BlameRelay {
		h.isRelayNamed = n.isInUse()
	}
	if !n.isInUse() { // Its ranks are gone, and their output is in. Any hosts below it are reported next.
		return
	}
	h.nodes.setStage(n, gone)
	h.recovery.awaitRanks(n, lost)
	h.stdin.nodeLost(n)

	groups := h.roster.groupsOn(n)
	if !n.hasRunRanks && !slices.ContainsFunc(groups, func(g *group) bool { return g.spawner == nil }) {
		h.lostBeforeSpawn(n, groups, lost)
		return
	}
	cause := h.describe(n, lost)
	if lost.Blame != NoLoss && h.survival.canOutliveHost(n, groups, h.roster.live) {
		h.outlive(n, groups, cause)
		return
	}
	if lost.Blame != NoLoss && lost.Blame != BlameSetup && h.moves.mayMove(n) {
		err := h.moves.move(n, lost.Blame == BlameHost, cause)
		if err == nil {
			return
		}
		cause += "; " + err.Error()
	}
	for _, g := range groups {
		h.endRanks(g, n)
		g.spawner = nil // No answer can come any more, so its ranks' failures must not wait for one.
	}
	if lost.Blame != NoLoss {
		h.fail(n, lost, cause)
	}
}

// lostBeforeSpawn names a host that was reached, since it may have started ranks of which the job has not heard.
func (h *hostFates) lostBeforeSpawn(n *node, groups []*group, lost Lost) {
	hadToldOfRefusal := h.starter.toldOfRefusal
	cause := lost.Cause
	if lost.Blame == BlameRelay && lost.TimeToLive > 0 { // That cause is the relay's.
		cause = spawnLostAHost
	}
	for _, g := range groups {
		h.starter.launchFailed(msg.LaunchFailed{Group: g.index, Cause: cause})
	}
	h.nodes.setStage(n, unused) // A later spawn may try it again.
	switch {
	case lost.TimeToLive == 0:
	case h.verdict.phase == stopping:
		h.losses.add(loss{kind: lostHost, subject: n.host, cause: h.describe(n, lost)})
	case h.starter.toldOfRefusal == hadToldOfRefusal || lost.Blame == BlameRelay: // The line about the spawn has not named it.
		h.starter.step.notify(h.describe(n, lost))
	}
}

func (h *hostFates) endRanks(g *group, n *node) {
	for _, number := range g.shareOn[n].ranks {
		if r := &g.ranks[number]; !r.ended {
			h.roster.end(r)
			h.exchange.rankEnded(r)
		}
	}
}

func (h *hostFates) outlive(n *node, groups []*group, cause string) {
	var running []*group
	for _, g := range groups {
		if g.spawner != nil {
			h.starter.launchFailed(msg.LaunchFailed{Group: g.index, Cause: spawnLostAHost})
		} else {
			h.endRanks(g, n)
			running = append(running, g)
		}
	}
	h.survival.outliveHost(n, running, cause)
	for _, g := range running {
		h.starter.retireIfEnded(g)
	}
}

// describe names each host of a lost branch once, with the first group's ranks that it had.
func (h *hostFates) describe(n *node, lost Lost) string {
	line := lost.Cause
	if lost.Blame == BlameRelay && lost.TimeToLive > 0 {
		line = "lost " + n.host + " with the host above it"
		if !h.isRelayNamed {
			line = lost.Cause + "; with it " + n.host
		}
		h.isRelayNamed = true
	}
	if g := h.roster.groups[0]; g != nil && g.shareOn[n] != nil {
		line += " (" + msg.NameRanks(0, g.shareOn[n].ranks) + ")"
	}
	return line
}

func (h *hostFates) fail(n *node, lost Lost, cause string) {
	kind := fault
	if lost.Blame == BlameSetup {
		kind = lastingFault
	}
	wasReached := lost.TimeToLive > 0 || n.hasRunRanks
	if wasReached || lost.Blame == BlameHost {
		h.losses.add(loss{kind: lostHost, subject: n.host, cause: cause, isMinor: !wasReached})
	}
	h.verdict.failNode(n, failure{kind: kind, status: msg.StatusInternal, cause: cause})
}

// signalled is for a host whose agent has had a signal. One that ends a job is how a host shuts down in order, and also
// how a scheduler ends a job.
func (h *hostFates) signalled(event HostSignalled) {
	n, signal := h.nodes.all[event.Node], event.Signal
	cause := fmt.Sprintf("the agent on %s got %s", n.host, signalName(signal))
	switch {
	case !event.IsInStep && h.moves.letLeave(n, signal, cause):
	case !event.IsInStep:
		h.recovery.expectShutdown(n, cause)
		h.interruptions.hostSignalled(signal, msg.StatusInternal, cause)
	case endsAJob(signal) || signal == syscall.SIGKILL:
		h.recovery.expectShutdown(n, cause)
		h.interruptions.hostSignalled(signal, msg.StatusSignalBase+int(signal), "the job step got "+signalName(signal))
		h.verdict.isFinal = h.verdict.isFinal || h.isWholeStep(n)
	case n.isInUse():
		h.nodes.order(n, msg.Forward{Signal: signal, IsFromStep: true})
	}
}

// isWholeStep tells Slurm's signal to a step, which mpiexec need not get, from the shutdown of one of its hosts.
func (h *hostFates) isWholeStep(signalled *node) bool {
	isOther := func(n *node) bool { return n != signalled && n.hasRunRanks }
	return !signalled.isRemote || !slices.ContainsFunc(h.nodes.all, isOther) ||
		slices.ContainsFunc(h.recovery.shutdowns, func(s shutdown) bool { return s.node != signalled })
}
