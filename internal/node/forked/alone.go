package forked

import (
	"cmp"
	"time"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// An MPI program that does not find its launcher's variables runs as rank 0 of 1, and says nothing. No message can tell a
// node of that, so it looks at the processes of the ranks that have not connected: often at first, and then more and more rarely.
const (
	shortestLookPause = 4 * time.Millisecond
	longestLookPause  = 500 * time.Millisecond
	lookPausesPerAge  = 8
	suspectHaste      = 4 // how much more often it looks at a process that would run alone

	// A look takes a few of the ranks at random, since all ranks of a program have the same wrapper.
	ranksPerLook     = 4
	processesPerRank = 32
)

// An aloneWatch looks for a rank of several that runs as an MPI world of one. It stops at the first that it reports.
type aloneWatch struct {
	core     node.Core
	children *children

	since     time.Time // of the last start of a rank, or of the first sight of a suspect
	timer     loop.Timer
	isLooking bool

	census     sys.Census // Only the look that is under way touches it.
	hadSuspect bool       // At the last look, a process would have run alone, and had yet to call MPI_Init.
}

// A candidate is a rank as a look sees it, off the loop.
type candidate struct {
	proc      msg.Proc
	pid       int
	keeperPID int
	pmix      node.PMIxAccess
}

// A sighting is the result of a look.
type sighting struct {
	alone      *msg.Alone
	hasSuspect bool
}

// rankStarted has the watch look again soon.
func (w *aloneWatch) rankStarted() {
	w.since = w.core.Loop.Now()
	if !w.isLooking && w.children.starting == 0 {
		w.schedule()
	}
}

func (w *aloneWatch) schedule() {
	w.timer.Stop()
	pause := w.core.Loop.Now().Sub(w.since) / lookPausesPerAge
	if w.hadSuspect {
		pause /= suspectHaste
	}
	w.timer = w.core.Loop.After(min(max(pause, shortestLookPause), longestLookPause), w.look)
}

func (w *aloneWatch) look() {
	if w.core.Stage() != node.Active || w.children.keeper == nil {
		return
	}
	candidates := w.candidates()
	if len(candidates) == 0 {
		return
	}
	w.isLooking = true
	var seen sighting
	// This is none of the node's tasks, since nothing is lost if the node ends first.
	w.core.Loop.Go(func() { seen = examine(&w.census, candidates) }, func() { w.looked(seen) })
}

func (w *aloneWatch) looked(seen sighting) {
	if seen.hasSuspect && !w.hadSuspect {
		w.since = w.core.Loop.Now()
	}
	w.hadSuspect = seen.hasSuspect
	if seen.alone != nil {
		if r := w.core.Ranks.Find(seen.alone.Proc); r != nil && !r.HasConnected() {
			w.core.Report(*seen.alone)
			return
		}
	}
	w.isLooking = false
	w.schedule()
}

func (w *aloneWatch) candidates() (candidates []candidate) {
	for r := range w.children.byRank { // The map's order is random.
		if r.IsRunning() && !r.HasConnected() && r.Group.Size > 1 {
			candidates = append(candidates, candidate{r.Proc, r.PID, w.children.keeperPID(), r.Program.PMIx})
		}
		if len(candidates) == ranksPerLook {
			break
		}
	}
	return candidates
}

// examine blocks.
func examine(census *sys.Census, candidates []candidate) (seen sighting) {
	family := census.Family(min(candidates[0].keeperPID, candidates[0].pid))
	if family == nil {
		return seen
	}
	for _, c := range candidates {
		processes := append([]sys.Process{{PID: c.pid}}, family.Take(c.pid)...)
		for _, process := range processes[:min(len(processes), processesPerRank)] {
			loaded, cause := c.whyCutOff(process.PID)
			if cause == "" || c.hasInnerLauncher(process.PID) {
				continue
			}
			named, _ := sys.ReadProcess(process.PID) // The census may know it by its wrapper's name.
			// The second question is for a process that was in the middle of an exec at the first.
			if loaded.HasStarted() && c.isCutOff(process.PID) {
				return sighting{alone: &msg.Alone{Proc: c.proc, Program: cmp.Or(named.Name, "its program"), Cause: cause}}
			}
			seen.hasSuspect = true
		}
	}
	return seen
}

// hasInnerLauncher reports whether a launcher within the rank has started a process, which then belongs to that one's job.
func (c candidate) hasInnerLauncher(pid int) bool {
	for range processesPerRank {
		process, isAlive := sys.ReadProcess(pid)
		if isAlive && program.IsLauncher(process.Name) {
			return true
		}
		if !isAlive || process.Parent == c.keeperPID {
			return false
		}
		pid = process.Parent
	}
	return false
}

func (c candidate) isCutOff(pid int) bool {
	_, cause := c.whyCutOff(pid)
	return cause != ""
}

// whyCutOff says why a process has an MPI library that can reach no launcher, or returns "". The launcher need not be
// Muster, since a rank may run mpirun.
func (c candidate) whyCutOff(pid int) (loaded program.Loaded, cause string) {
	env, isKnown := sys.InitialEnvironment(pid)
	hasPMI, hasPMIx := hasAny(env, "PMI_FD PMI_PORT"), hasAny(env, "PMIX_NAMESPACE FLUX_JOB_ID")
	namespace, _ := env.Lookup("PMIX_NAMESPACE")
	isOffline := namespace != "" && namespace == c.pmix.Namespace && sys.IsCutOffFrom(pid, c.pmix.Address)
	if !isKnown || (hasPMI && hasPMIx && !isOffline) {
		return loaded, ""
	}
	loaded = program.LoadedBy(pid)
	switch {
	case !loaded.HasMPI():
	case !loaded.SpeaksPMIx() && !hasPMI, loaded.SpeaksPMIx() && !hasPMIx && !hasPMI:
		cause = "a wrapper has cleared its environment, as apptainer --cleanenv and env -i do"
	case loaded.SpeaksPMIx() && !hasPMIx:
		cause = cmp.Or(c.pmix.WhyNot, "a wrapper has removed the PMIX_ variables from its environment")
	case loaded.SpeaksPMIx() && isOffline:
		cause = "it has a network of its own, from which Open MPI cannot reach mpiexec"
	}
	return loaded, cause
}

func hasAny(env spec.Env, names string) bool {
	_, value := env.First(names)
	return value != ""
}
