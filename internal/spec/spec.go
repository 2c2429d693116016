// Package spec says what to run. It holds plain values: the command line makes them, and the job and its nodes read them.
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
	Universe int // MPI_UNIVERSE_SIZE; 0 leaves it unset
	Slots    int // of all the hosts, which is the universe of Open MPI if that is unset; 0 for this host's cores
	Cliques  int // how many nodes this host poses as; at least 1

	Hosts   []Host // as they are listed, repeats included; none means this host
	ByNode  bool   // ranks go to the hosts in turn, and do not fill one before the next
	RankMap []int  // in place of the slots, the node of each rank, counted in the order of Hosts

	Grace       time.Duration  // from SIGTERM to SIGKILL after a failure
	SignalGrace time.Duration  // the same after a signal from outside
	Timeout     time.Duration  // 0 for none
	Linger      *time.Duration // in place of DefaultLinger; reaching this bound is no failure

	FailFast       bool // any nonzero status stops the other ranks
	Survive        bool // a rank's death does not stop the others
	KeepDaemons    bool // after a success, spare what the ranks left running
	PrintExitCodes bool
	MemoryKinds    string // served as PMI_mpi_memory_alloc_kinds
	Namespace      string // starts those of PMIx; random, since it is all that guards them

	PID int // of mpiexec

	Recovery Recovery
	Watch    Watch
	Output   Output
	Cluster  Cluster
	Node     Node
	Log      Log
}

// Node is the part of a Job that every node needs.
type Node struct {
	Name        string // the ranks' HOSTNAME, if that is not the one that they inherit
	Port        bool   // serve PMI on a loopback port, not on socket pairs
	Crowded     *bool  // overrides the test for a crowded host
	NoTopology  bool   // leave PMI_hwloc_xmlfile missing
	Singleton   *Singleton
	PMIx        Offer
	HelperAtTop bool // mpiexec has a PMIx helper that it can send
	Index       int  // tells apart the nodes of one process
	SharesHost  bool // with an earlier node of its process, though it poses as another host
	Placement   Placement
	Scheduler   string // whose allocation the job runs in: slurm, pbs, lsf or sge; empty for none

	CheckpointDir string // absolute; empty for none
	RestartsRanks bool   // a failed rank starts again, and not the job
	Debuggable    bool   // any process of the user may trace the ranks
	Hold          bool   // ranks are stopped until SIGCONT, before their program's first instruction

	Stdin       Ranks // who reads it
	RemoteStdin bool  // some of them are on another host
	Interactive bool  // Ctrl-C goes to the one rank that reads stdin, and ends nothing
	MergeStderr bool  // a rank's stderr is its stdout

	Terminal Terminal
}

// A Singleton is a process that was started alone, and has started mpiexec in order to spawn. It is the job's only first rank.
type Singleton struct {
	Port int // where it listens, on loopback
	PID  int
}

// An App is one program and the number of its ranks.
type App struct {
	Ranks    int
	Args     []string // the program as the user named it, then its arguments
	Env      Env      // the whole environment, less what Muster adds
	Given    []string // the names in Env that options have set, whose values hold on every host
	PMIx     Offer    // Always for what PMIx has spawned
	Filtered bool     // Env is only what the user named, so a remote login's variables do not pass either
	Dir      string   // empty for the working directory of mpiexec
	Path     []string // folders to look for the program in, ahead of PATH
	Hosts    []Host   // in place of the job's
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
	Level string // "debug" or "trace"; empty for nothing
	JSON  bool
}

// An Offer says when ranks are offered PMIx beside PMI.
type Offer int

// The offers.
const (
	IfNeeded Offer = iota // unless the program is known to speak only PMI
	Always
	Never
)
