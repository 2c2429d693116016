package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/spec"
)

const (
	ownHost = "head" // where mpiexec runs

	hostTimeout      = 2 * time.Second
	grace            = time.Second
	signalGrace      = 8 * time.Second
	saveTime         = 4 * time.Second // A rank needs more than the short grace, and less than the long one.
	checkpointSignal = syscall.SIGUSR2
)

// A feature is an option of mpiexec, or a habit of the ranks.
type feature string

const (
	ranksHere       feature = "ranks on mpiexec's host"
	restartsJob     feature = "-max-restarts"
	restartsRanks   feature = "-restart rank"
	runsOn          feature = "-disable-auto-cleanup"
	tolerant        feature = "--with-ft ulfm"
	lastCheckpoint  feature = "-checkpoint-signal"
	manyCheckpoints feature = "-checkpoint-interval"
	torch           feature = "-torch"
	timesOut        feature = "-timeout"
	stdinFile       feature = "a file on stdin"
	stdinPipe       feature = "a pipe on stdin"
	stdinToAll      feature = "-stdin all"
	ownFiles        feature = "a file for each rank"
	ownPipes        feature = "a named pipe for each rank"
	showsRankZero   feature = "-output-from 0"
	speaksPMIx      feature = "ranks speak PMIx"
	spawns          feature = "rank 0 spawns"
	relays          feature = "under Slurm, with fences large enough to relay"
	firewalled      feature = "some agents cannot reach each other"
	floods          feature = "ranks write much"
	worksLong       feature = "ranks work for seconds"
	savesSlowly     feature = "ranks take their time to save"
)

// A scenario is one job, and what strikes it.
type scenario struct {
	seed     uint64
	slots    []int // of each host; those that the ranks do not need are spares
	ranks    int
	fanout   int
	restarts int // the most, if the features allow any
	rounds   int // of barriers
	features []feature
	faults   []fault
}

func (s scenario) has(f feature) bool { return slices.Contains(s.features, f) }

// isPlain reports whether the referee knows all that the scenario has.
func (s scenario) isPlain() bool {
	isOther := func(f feature) bool {
		return !slices.Contains([]feature{ranksHere, restartsJob, restartsRanks, runsOn}, f)
	}
	isNoKill := func(f fault) bool { return f.kind != rankKilled && f.kind != agentKilled }
	return !slices.ContainsFunc(s.features, isOther) && !slices.ContainsFunc(s.faults, isNoKill)
}

func (s scenario) allSlots() (slots int) {
	for _, n := range s.slots {
		slots += n
	}
	return slots
}

// drawShape returns a scenario that has hosts, ranks and a way to meet a failure.
func drawShape(random *rand.Rand, seed uint64) scenario {
	s := scenario{seed: seed, fanout: random.IntN(3), restarts: 1 + random.IntN(3), rounds: 1 + random.IntN(3)}
	for range 1 + random.IntN(5) {
		s.slots = append(s.slots, 1+random.IntN(2))
	}
	s.ranks = 1 + random.IntN(s.allSlots())
	s.maybe(random, 2, ranksHere)
	s.maybe(random, 5, restartsJob, restartsJob, restartsRanks, runsOn)
	return s
}

// maybe adds one of the choices, or none. Each has a chance of one in n.
func (s *scenario) maybe(random *rand.Rand, n int, choices ...feature) {
	if drawn := random.IntN(n); drawn < len(choices) {
		s.features = append(s.features, choices[drawn])
	}
}

func draw(seed uint64) scenario {
	random := rand.New(rand.NewPCG(seed, 1))
	s := drawShape(random, seed)
	if random.IntN(8) == 0 {
		for range 1 + random.IntN(3) {
			s.faults = append(s.faults, drawFault(random, s, []*faultKind{rankKilled, agentKilled}))
		}
		return s // Its whole verdict can be checked.
	}
	s.maybe(random, 4, lastCheckpoint, manyCheckpoints)
	s.maybe(random, 5, stdinFile, stdinPipe)
	s.maybe(random, 6, ownFiles, ownPipes, showsRankZero)
	for _, f := range []feature{torch, stdinToAll, spawns, speaksPMIx} {
		s.maybe(random, 4, f)
	}
	s.maybe(random, 2, worksLong)
	s.maybe(random, 2, savesSlowly)
	s.maybe(random, 8, timesOut)
	s.maybe(random, 40, floods)
	if s.has(restartsRanks) { // No MPI library lets a rank rejoin.
		s.features = slices.DeleteFunc(s.features, func(f feature) bool { return f == speaksPMIx })
	}
	if s.has(speaksPMIx) {
		s.maybe(random, 2, tolerant)
	}
	for range 1 + random.IntN(3) {
		s.faults = append(s.faults, drawFault(random, s, faultKinds))
	}
	// Floods take long to simulate, so they are kept for the jobs that can tell most by them.
	if slices.ContainsFunc(s.faults, func(f fault) bool { return f.kind.class == isSlowReader }) && !s.has(floods) {
		s.maybe(random, 6, floods)
	}
	if s.fanout > 0 && len(s.slots) > s.fanout {
		s.maybe(random, 2, relays)
	}
	if s.has(relays) {
		s.maybe(random, 4, firewalled)
	}
	return s
}

func (s scenario) hostName(index int) string {
	if index == 0 && s.has(ranksHere) {
		return ownHost
	}
	return fmt.Sprint("node", index)
}

func (s scenario) spec() spec.Job {
	what := spec.Job{
		Apps: []spec.App{{Ranks: s.ranks, Args: []string{"app"}}}, Grace: grace, SignalGrace: signalGrace,
		Watch: spec.Watch{Events: "wanted"}, Cluster: spec.Cluster{Fanout: s.fanout, HostTimeout: hostTimeout},
	}
	for index, slots := range s.slots {
		what.Hosts = append(what.Hosts, spec.Host{Name: s.hostName(index), Slots: slots})
	}
	what.Node.Placement.Torch, what.Node.RestartsRanks, what.Node.RunsOn = s.has(torch), s.has(restartsRanks), s.has(runsOn)
	if s.has(tolerant) {
		what.Node.RunsOn, what.Node.FaultTolerant = true, true
	}
	if s.has(restartsJob) || s.has(restartsRanks) {
		what.Recovery.MaxRestarts = s.restarts
	}
	if s.has(lastCheckpoint) || s.has(manyCheckpoints) {
		what.Recovery.CheckpointSignal = checkpointSignal
	}
	if s.has(manyCheckpoints) {
		what.Recovery.CheckpointInterval = 200 * time.Millisecond
	}
	if s.has(relays) {
		what.Cluster.Launcher = "slurm"
	}
	if s.has(timesOut) {
		what.Timeout = 3 * time.Second
	}
	if s.has(stdinFile) || s.has(stdinPipe) {
		what.Node.Stdin, what.Node.RemoteStdin = spec.Ranks{List: []int{0}}, true
		if s.has(stdinToAll) {
			what.Node.Stdin = spec.Ranks{All: true}
		}
	}
	if s.has(ownFiles) || s.has(ownPipes) {
		what.Output.OutFile = "out.%g.%r"
	}
	if s.has(showsRankZero) {
		what.Output.From = &spec.Ranks{List: []int{0}}
	}
	return what
}

func (s scenario) String() string {
	var hosts []string
	for index, slots := range s.slots {
		hosts = append(hosts, fmt.Sprint(s.hostName(index), ":", slots))
	}
	text := fmt.Sprintf("mpiexec -n %d -hosts %s", s.ranks, strings.Join(hosts, ","))
	if s.fanout > 0 {
		text += fmt.Sprint(" -fanout ", s.fanout)
	}
	if s.has(restartsJob) || s.has(restartsRanks) {
		text += fmt.Sprintf(", with up to %d restarts", s.restarts)
	}
	for _, f := range s.features {
		text += "; " + string(f)
	}
	return text
}
