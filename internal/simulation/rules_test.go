package simulation

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
)

// A rule is one of the promises.
type rule string

const (
	itEnds            rule = "1. It ends"
	nothingInSilence  rule = "2. Nothing is lost in silence"
	wholeGrace        rule = "3. Every rank gets its whole grace"
	oneAttempt        rule = "4. One attempt at a time"
	ownFaultOnly      rule = "5. A host is blamed only for its own fault"
	madeForItsAttempt rule = "6. What describes an attempt is made for it"
	ownReaderOnly     rule = "7. One slow reader slows only those who write to it"
	rightVerdict      rule = "The first failure decides"
)

// rules checks them against what the world knows to be true, as things happen.
type rules struct {
	*world
	attempt int // the job's present one
	newest  int // the latest attempt that has had a rank

	// For rule 2.
	lostHosts    []string       // that the job has lost while they had ranks
	openNodes    map[int]bool   // that have had a rank, and are not done
	inputOffsets map[[2]int]int // of the next byte that each rank of each attempt is to read
	furthestRead map[int]int    // in each attempt, as an offset in the input
	// For rule 3.
	outsideSignals int
	hasBroadcast   bool
	isGraceOwed    bool
	// For rule 5.
	blamedIn   map[string]int // the attempt in which each host was written off
	triedWhile map[string]int // for each host that is down, the first attempt in which mpiexec has tried it so
}

func newRules(w *world) *rules {
	return &rules{
		world: w, openNodes: map[int]bool{}, inputOffsets: map[[2]int]int{}, furthestRead: map[int]int{},
		blamedIn: map[string]int{}, triedWhile: map[string]int{},
	}
}

func (r *rules) checkStep(event job.Event, effects job.Effects) {
	r.noteNodes(event)
	for _, entry := range effects.Log {
		if lost, isLost := entry.(eventlog.HostLost); isLost {
			r.blamedIn[lost.Host] = r.attempt
			if !r.faultyHosts[lost.Host] {
				r.breaks(ownFaultOnly, "%s is written off: %s", lost.Host, lost.Cause)
			}
		}
	}
	if effects.Restarting {
		r.attempt++
		r.isGraceOwed, r.outsideSignals, r.hasBroadcast = false, 0, false
		clear(r.openNodes)
	}
}

func (r *rules) noteNodes(event job.Event) {
	switch event := event.(type) {
	case job.Reported:
		switch event.Report.(type) {
		case msg.Started:
			r.openNodes[event.Node] = true
		case msg.Done:
			delete(r.openNodes, event.Node)
		}
	case job.HostSignalled:
		if host := r.Host(event.Node).Name; r.downHosts[host] {
			r.triedWhile[host] = r.attempt
		}
	case job.Lost:
		if r.openNodes[event.Node] {
			r.lostHosts = append(r.lostHosts, r.Host(event.Node).Name)
		}
		delete(r.openNodes, event.Node)
	}
}

// checkStart is for rules 4, 5 and 6.
func (r *rules) checkStart(started *rank) {
	r.newest = max(r.newest, started.attempt)
	for _, other := range r.livingRanks() {
		isEarlierStart := other.Group == started.Group && other.Proc.Rank == started.Proc.Rank
		if other.freezes == 0 && !other.source.process.wasFrozenUnnoticed() && (other.attempt < started.attempt || isEarlierStart) {
			r.breaks(oneAttempt, "%v starts while %v of an earlier start still runs on %s", started.Proc, other.Proc, other.host())
		}
	}
	if attempt, isBlamed := r.blamedIn[started.host()]; isBlamed && attempt < started.attempt {
		r.breaks(madeForItsAttempt, "%v starts on %s, which is lost", started.Proc, started.host())
	}
	if r.scenario.has(torch) && started.Proc.Group == 0 && started.Proc.Rank == 0 {
		env := started.Group.Apps[0].Env
		address, _ := env.Lookup("MASTER_ADDR")
		text, _ := env.Lookup("MASTER_PORT")
		port, _ := strconv.Atoi(text)
		isHere := address == started.host() || (address == "127.0.0.1" && len(started.Group.Ranks) == started.Group.Size)
		if !isHere || port < 1 || r.portHosts[port-1] != started.host() {
			r.breaks(madeForItsAttempt, "rank 0 is on %s, and is to listen at %s:%s", started.host(), address, text)
		}
	}
}

// checkRunning is for rule 4.
func (r *rules) checkRunning(running *rank) {
	if running.attempt < r.newest && !running.wasResumedLate && !running.source.process.wasFrozenUnnoticed() {
		r.breaks(oneAttempt, "%v of attempt %d runs on %s beside attempt %d", running.Proc, running.attempt, running.host(), r.newest)
	}
}

// noteLoginToDownHost is for rule 5: one attempt is enough to find all the hosts that mpiexec tries in it.
func (r *rules) noteLoginToDownHost(host string, from *process) {
	if first, wasTried := r.triedWhile[host]; wasTried && first < r.attempt {
		r.breaks(ownFaultOnly, "%s was down in attempt %d, and costs attempt %d too", host, first, r.attempt)
	} else if !wasTried && from == r.mpiexec {
		r.triedWhile[host] = r.attempt
	}
}

// noteOutsideSignal is for rule 3. The long grace is owed if the signal is the first thing that has gone wrong.
func (r *rules) noteOutsideSignal() {
	r.outsideSignals++
	r.isGraceOwed = r.outsideSignals == 1 && r.countStruck(isDeath) == 0 && !r.latest.Done
}

// noteOutsideSignalOnce is for each part of a signal to all.
func (r *rules) noteOutsideSignalOnce() {
	if !r.hasBroadcast {
		r.hasBroadcast = true
		r.noteOutsideSignal()
	}
}

func (r *rules) countStruck(class faultClass) (count int) {
	for _, struck := range r.struck {
		if struck == class {
			count++
		}
	}
	return count
}

// hasExcuse reports whether a fault has struck after which no rank's time can be promised.
func (r *rules) hasExcuse() bool {
	return r.countStruck(isBreakdown)+r.countStruck(isDelay) > 0
}

func (r *rules) isLastCheckpoint() bool { return r.outsideSignals > 0 }

func (r *rules) checkCheckpointSignal(target *rank) {
	if !target.hasHandlers {
		r.breaks(wholeGrace, "%v gets the checkpoint signal before it can have caught it", target.Proc)
	}
}

// checkKill is for a signal of Muster's that a rank dies of.
func (r *rules) checkKill(victim *rank, signal syscall.Signal) {
	signals := r.countStruck(isSignal)
	canSave := victim.hasHandlers || r.what.Recovery.CheckpointSignal != 0
	if r.isGraceOwed && signals == 1 && canSave && !r.hasExcuse() && !r.scenario.has(timesOut) && !victim.Group.IsAbandoned() {
		r.breaks(wholeGrace, "%v is killed by signal %d before it has saved", victim.Proc, signal)
	}
}

// checkWhoIsSlowed is for rule 7, at the end of the time for which a reader is stuck.
func (r *rules) checkWhoIsSlowed() {
	for _, slowed := range r.livingRanks() {
		out := r.files.outputOf(slowed.Proc.Group, slowed.Proc.Rank)
		isOwnReader := out != nil && out.stuckUntil.After(slowed.blockedSince)
		if !slowed.blockedSince.IsZero() && r.now.Sub(slowed.blockedSince) > time.Second/2 && !isOwnReader && !r.hasExcuse() && !slowed.isSaving {
			r.breaks(ownReaderOnly, "%v has waited in a write for %v", slowed.Proc, r.now.Sub(slowed.blockedSince))
		}
	}
}

// checkInput is for rule 2: a rank reads each byte in turn, from where its last start or the last attempt has stopped.
func (r *rules) checkInput(reader *rank, data []byte) {
	if len(data) == 0 {
		return
	}
	key := [2]int{reader.attempt, reader.Proc.Rank}
	want, hasRead := r.inputOffsets[key]
	if !hasRead && r.scenario.has(stdinPipe) {
		for attempt := range reader.attempt {
			want = max(want, r.furthestRead[attempt])
		}
	}
	if got := int(data[0]); got < want || (got > want && !r.hasSaid("stdin")) {
		r.breaks(nothingInSilence, "%v reads byte %d of stdin, and not byte %d", reader.Proc, got, want)
	}
	r.inputOffsets[key] = int(data[len(data)-1]) + 1
	r.furthestRead[reader.attempt] = max(r.furthestRead[reader.attempt], r.inputOffsets[key])
}

func (r *rules) hasSaid(words ...string) bool {
	return slices.ContainsFunc(r.said, func(line string) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
	})
}

func (r *rules) checkEnd() {
	switch {
	case !r.mpiexec.isDead:
		r.breaks(itEnds, "mpiexec is still there")
	case len(r.livingRanks())+len(r.livingAgents()) > 0:
		r.breaks(itEnds, "%d ranks and %d agents are left", len(r.livingRanks()), len(r.livingAgents()))
	case !r.wasKilled:
		r.checkOutput()
		r.checkLostHosts()
		r.checkUnreadInput()
		r.checkStatus()
	}
}

func (r *rules) checkOutput() {
	for _, writer := range r.ranks {
		out := r.files.outputOf(writer.Proc.Group, writer.Proc.Rank)
		if out == nil || writer.delivered == writer.written {
			continue
		}
		isOwnedUp := r.timesNamed(writer.host()) > 0 || r.hasSaid("dropped output") || r.hasSaid("cannot write", out.name)
		mayBeSuccess := writer.attempt < r.attempt || (writer.Proc.Group > 0 && r.hasSaid("could not spawn")) || r.hasSaid(writer.host(), runsOnClause)
		if !isOwnedUp || (r.latest.Status == 0 && !mayBeSuccess) {
			r.breaks(nothingInSilence, "%v on %s wrote %d bytes, and %d have arrived", writer.Proc, writer.host(), writer.written, writer.delivered)
		}
	}
}

// runsOnClause ends the line about a loss that a job outlives, which may then have status 0.
const runsOnClause = "; the job runs on"

var lineAboutLosses = regexp.MustCompile(`^(lost|cannot start|rank .* could not spawn)`)

func (r *rules) timesNamed(host string) (times int) {
	for _, line := range r.said {
		if lineAboutLosses.MatchString(line) && strings.Contains(line, host) {
			times++
		}
	}
	return times
}

func (r *rules) checkLostHosts() {
	for _, host := range r.lostHosts {
		if times := r.timesNamed(host); times == 0 || (times > 1 && r.attempt == 0 && len(r.struck) == 1) {
			r.breaks(nothingInSilence, "%s is lost, and is named in %d lines", host, times)
		}
	}
}

func (r *rules) checkUnreadInput() {
	read := r.furthestRead[r.attempt]
	switch {
	case r.scenario.has(stdinFile) && (r.input.offset > read || (r.input.offset < read && len(r.lostHosts) == 0)):
		r.breaks(nothingInSilence, "the ranks have read %d bytes of stdin, and the file is left at %d", read, r.input.offset)
	case r.scenario.has(stdinPipe):
		for attempt := range r.attempt {
			read = max(read, r.furthestRead[attempt])
		}
		if r.input.offset > read && !r.hasSaid("stdin") {
			r.breaks(nothingInSilence, "%d bytes are taken from stdin, and the ranks have read %d", r.input.offset, read)
		}
	}
}

func (r *rules) checkStatus() {
	finished, outlived := 0, 0
	for _, each := range r.ranks {
		switch {
		case each.attempt != r.attempt || each.Proc.Group != 0:
		case each.hasFinished:
			finished++
		case r.hasSaid(each.Proc.String()+" (", runsOnClause) || r.hasSaid("lost", each.host(), runsOnClause):
			outlived++
		}
	}
	switch status := r.latest.Status; {
	case status == 0 && finished+outlived < r.scenario.ranks:
		r.breaks(nothingInSilence, "the status is 0, though only %d ranks have finished", finished)
	case status != 0 && len(r.said) == 0:
		r.breaks(nothingInSilence, "the status is %d, and nothing is said", status)
	case status != 0 && !r.scenario.has(timesOut) && r.countStruck(isDelay)+r.countStruck(isSlowReader) == len(r.struck):
		r.breaks(ownFaultOnly, "the status is %d, though nothing has gone wrong", status)
	}
}
