package node

import (
	"cmp"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// An MPI program that does not find its launcher's variables runs as rank 0 of 1, and says nothing. No message can tell a
// node of that, so it looks at the processes of the ranks that have not connected: often at first, and then more and more rarely.
const (
	shortestLookPause = time.Millisecond
	longestLookPause  = 500 * time.Millisecond
	lookPausesPerAge  = 8
	suspectHaste      = 4 // how much more often it looks at a process that would run alone

	// A look takes a few of the ranks at random, since all ranks of a program have the same wrapper.
	ranksPerLook     = 4
	processesPerRank = 32
)

// An aloneWatch looks for a rank of several that runs as an MPI world of one.
type aloneWatch struct {
	node    *Node
	since   time.Time // of the last start of a rank, or of the first sight of a suspect
	timer   *ioloop.Timer
	looking bool

	census     sys.Census // only the look that is under way touches it
	hadSuspect bool       // at the last look, a process would have run alone, and had yet to call MPI_Init
}

// A candidate is a rank as a look sees it, off the loop.
type candidate struct {
	rank      *rank
	pid       int
	keeper    int         // its pid
	offer     *pmix.Offer // nil if it is not offered PMIx
	whyNoPMIx string      // in that case, if it may need it
}

// rankStarted has the watch look again soon.
func (w *aloneWatch) rankStarted() {
	w.since = time.Now()
	if !w.looking && w.node.starting == 0 {
		w.schedule()
	}
}

func (w *aloneWatch) schedule() {
	w.timer.Stop()
	pause := time.Since(w.since) / lookPausesPerAge
	if w.hadSuspect {
		pause /= suspectHaste
	}
	w.timer = w.node.IO.After(min(max(pause, shortestLookPause), longestLookPause), w.look)
}

func (w *aloneWatch) look() {
	if w.node.ending.stage != active || w.node.keeper == nil {
		return
	}
	candidates := w.candidates()
	if len(candidates) == 0 {
		return
	}
	w.looking = true
	go func() { // the node does not wait for it, since the memory of a process in a dead file system cannot be read
		rank, report, hasSuspect := w.examine(candidates)
		w.node.IO.Post(func() {
			if hasSuspect && !w.hadSuspect {
				w.since = time.Now()
			}
			w.hadSuspect = hasSuspect
			if rank != nil && !rank.hasConnected && w.node.ending.stage != done {
				w.node.report(report)
				return
			}
			w.looking = false
			w.schedule()
		})
	}()
}

func (w *aloneWatch) candidates() (candidates []candidate) {
	for _, r := range w.node.ranks { // in the map's random order
		if r.running && !r.hasConnected && r.group.Size > 1 {
			candidates = append(candidates, candidate{r, r.pid, w.node.keeper.PID(), r.offer(), r.group.whyNoPMIx})
		}
		if len(candidates) == ranksPerLook {
			break
		}
	}
	return candidates
}

// examine returns a rank that runs alone, or nil. It blocks.
func (w *aloneWatch) examine(candidates []candidate) (alone *rank, report msg.Alone, hasSuspect bool) {
	family := w.census.Family(min(candidates[0].keeper, candidates[0].pid))
	if family == nil {
		return nil, report, false
	}
	for _, c := range candidates {
		processes := append([]sys.Process{{PID: c.pid}}, family.Take(c.pid)...)
		for _, process := range processes[:min(len(processes), processesPerRank)] {
			loaded, cause := c.whyCutOff(process.PID)
			if cause == "" || c.hasInnerLauncher(process.PID) {
				continue
			}
			named, _ := sys.ReadProcess(process.PID) // the census may know it by its wrapper's name
			// The second question is for a process that was in the middle of an exec at the first.
			if loaded.HasStarted() && c.isCutOff(process.PID) {
				return c.rank, msg.Alone{Proc: c.rank.proc, Program: cmp.Or(named.Name, "its program"), Cause: cause}, false
			}
			hasSuspect = true
		}
	}
	return nil, report, hasSuspect
}

// hasInnerLauncher reports whether a launcher within the rank has started a process, which then belongs to that one's job.
func (c candidate) hasInnerLauncher(pid int) bool {
	for range processesPerRank {
		process, isAlive := sys.ReadProcess(pid)
		if isAlive && program.IsLauncher(process.Name) {
			return true
		} else if !isAlive || process.Parent == c.keeper {
			break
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
	isOffline := c.offer != nil && namespace == c.offer.Namespace() && sys.IsCutOffFrom(pid, c.offer.Address)
	if !isKnown || (hasPMI && hasPMIx && !isOffline) {
		return loaded, ""
	}
	switch loaded = program.LoadedBy(pid); {
	case !loaded.HasMPI():
	case !loaded.SpeaksPMIx() && !hasPMI, loaded.SpeaksPMIx() && !hasPMIx && !hasPMI:
		cause = "a wrapper has cleared its environment, as apptainer --cleanenv and env -i do"
	case loaded.SpeaksPMIx() && !hasPMIx:
		cause = cmp.Or(c.whyNoPMIx, "a wrapper has removed the PMIX_ variables from its environment")
	case loaded.SpeaksPMIx() && isOffline:
		cause = "it has a network of its own, from which Open MPI cannot reach mpiexec"
	}
	return loaded, cause
}

func hasAny(env spec.Env, names string) bool {
	_, value := env.First(names)
	return value != ""
}
