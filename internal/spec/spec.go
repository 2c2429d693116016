// Package spec says what to run. It holds plain values: the command line makes them, and the job and its nodes read them.
// It does no I/O and imports nothing else of Muster, so any layer may use it. Checking the values is left to their makers.
package spec

import "time"

const (
	// MaxRanks is the most ranks that a job may have at one time, spawned ones included.
	MaxRanks = 1 << 20
	// MaxStoredBytes bounds a job's keys, values and names, at the job and on each node.
	MaxStoredBytes = 1 << 30
	// DefaultGrace is [Job.Grace] unless the user says otherwise.
	DefaultGrace = 3 * time.Second
	// DefaultSignalGrace is the same for [Job.SignalGrace].
	DefaultSignalGrace = 30 * time.Second
	// DefaultLinger is how long a job waits for processes that outlive its ranks and hold their output.
	DefaultLinger = 5 * time.Minute
	// DefaultHostTimeout is how long a peer's host may be silent.
	DefaultHostTimeout = 30 * time.Second
)

// A Job is one run of mpiexec.
type Job struct {
	Apps     []App
	Universe int // Universe is MPI_UNIVERSE_SIZE. 0 leaves that unset.
	Slots    int // Slots is the total of all hosts, or 0 for this host's cores. It is Open MPI's default universe.
	Cliques  int // Cliques is how many nodes this host poses as. It is at least 1.

	Hosts []Host // Hosts are as they were listed, repeats included. An empty list means this host.
	Dealing
	RankMap []int // RankMap overrides the slots. It has the node of each rank, counted in the order of Hosts.
	// OpenParts are for a job in a pool. The hosts of their programs are only those to choose from.
	OpenParts []OpenPart

	Grace       time.Duration  // Grace is the time from SIGTERM to SIGKILL after a failure.
	SignalGrace time.Duration  // SignalGrace is that time after a signal from outside.
	Timeout     time.Duration  // Timeout is 0 for no limit.
	Linger      *time.Duration // Linger replaces DefaultLinger, and reaching this bound is no failure.

	FailFast       bool // Any nonzero status stops the other ranks.
	KeepDaemons    bool // After a success, what the ranks left running is spared.
	PrintExitCodes bool
	MemoryKinds    string // MemoryKinds is served as PMI_mpi_memory_alloc_kinds.
	Namespace      string // Namespace starts the names of PMIx's namespaces. It is random, since nothing else guards them.

	PID int // PID is that of mpiexec.

	Recovery Recovery
	Watch    Watch
	Output   Output
	Cluster  Cluster
	Node     Node
	Log      Log
}

// Node is the part of a Job that every node needs.
type Node struct {
	Name        string // Name is the ranks' HOSTNAME, if that is not the one that they inherit.
	Port        bool   // PMI is served on a loopback port, and not on socket pairs.
	Crowded     *bool  // Crowded says whether ranks outnumber CPUs. If it is nil, the node finds out.
	NoTuning    bool   // Ranks get none of the settings that suit their MPI library to the host.
	NoTopology  bool   // The key PMI_hwloc_xmlfile is left missing.
	Singleton   *Singleton
	PMIx        Offer
	HelperAtTop bool // mpiexec has a PMIx helper that it can send to other hosts.
	Index       int  // Index tells apart the nodes of one process.
	SharesHost  bool // The node poses as another host, but shares one with an earlier node of its process.
	Placement   Placement
	Limits      *Limits // Limits are for the ranks, in place of those of the node's process, unless they are nil.
	Scheduler   string  // Scheduler is slurm, pbs, lsf or sge if the job runs in an allocation, and otherwise "".

	CheckpointDir string // CheckpointDir is an absolute path, or "" for none.
	RestartsRanks bool   // A failed rank starts again, and not the whole job.
	RunsOn        bool   // A rank's death does not stop the others.
	FaultTolerant bool   // Under RunsOn, Open MPI's ranks are told of each death, and may make up for it.
	EndsAlone     bool   // The node ends with its own ranks, and not with the job, as that of a join does.
	Debuggable    bool   // Any process of the user may trace the ranks.
	Hold          bool   // Ranks are stopped before their program's first instruction, until SIGCONT.

	Stdin       Ranks // These ranks read stdin.
	RemoteStdin bool  // Some of them are on another host.
	LendsStdin  bool  // The first [LentInput] bytes of a pipe are taken from it only once the one reader has read them.
	Interactive bool  // Ctrl-C goes to the one rank that reads stdin, and ends nothing.
	MergeStderr bool  // A rank's stderr is its stdout.

	Terminal Terminal
}

// A Singleton is a process that was started alone, and has started mpiexec in order to spawn. It is the job's only first rank.
type Singleton struct {
	Port int // Port is where the process listens, on loopback.
	PID  int
}

// An App is one program and the number of its ranks.
//
// Apps share their Env and Given. Read those from [App.Whole], and change them with [WithEnvs]. The first of a list is always whole.
type App struct {
	Ranks    int
	Args     []string // Args are the program as the user named it, and then its arguments.
	Env      Env      // Env is the whole environment, without what Muster adds.
	Given    []string // Given has the names in Env that options have set. Their values hold on every host.
	PMIx     Offer    // PMIx is Always for an app that was spawned through PMIx.
	Filtered bool     // Env is only what the user named, so a remote login's variables do not pass either.
	Dir      string   // Dir is the working directory, or "" for that of mpiexec.
	Path     []string // Path has folders to look for the program in, ahead of PATH.
	Hosts    []Host   // Hosts replace the job's, unless there are none.

	// These say how this app's Env and Given differ from those that it shares.
	EnvPatch, GivenPatch Patch

	// A spawn's info keys may replace the job's ways with these.
	Dealing   *Dealing
	Placement *Placement
}

// Size returns the number of ranks of all apps.
func Size(apps []App) int {
	size := 0
	for _, app := range apps {
		size += app.Ranks
	}
	return size
}

// AppNumbers returns, for each of the ascending ranks, the index of its app.
func AppNumbers(apps []App, ranks []int) []int {
	numbers := make([]int, len(ranks))
	app, end := 0, apps[0].Ranks
	for i, rank := range ranks {
		for rank >= end {
			app++
			end += apps[app].Ranks
		}
		numbers[i] = app
	}
	return numbers
}

// Log says what Muster logs of its own work, on stderr.
type Log struct {
	Level string // Level is "debug" or "trace", or "" for no log.
	JSON  bool
}

// An Offer says when ranks are offered PMIx beside PMI.
type Offer int

// These are the offers.
const (
	IfNeeded Offer = iota // PMIx is offered unless the program is known to speak only PMI.
	Always
	Never
)
