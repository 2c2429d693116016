package msg

import (
	"syscall"
	"time"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// An Order goes from a job to a node.
type Order interface{ isOrder() }

// Open makes a node ahead of its [Launch], which would do so otherwise.
type Open struct {
	WantsPort bool // The node is to answer with [FreePort].
}

// Launch starts a node's share of a group. The node answers with [Launched] or [LaunchFailed].
type Launch struct {
	Group     int
	Size      int
	Ranks     []int      // this node's, ascending
	Apps      []spec.App `link:"shared"`
	Repeats   []Repeat   `link:"shared"` // only on a link; see [Launch.Pack]
	Universe  int
	Slots     int  // see [spec.Job]
	ByNode    bool // likewise
	Space     string
	Parent    string      // the space of the group that spawned this one, if one did
	Spawner   *Proc       // the rank that asked for that
	Namespace string      // the job's, from which PMIx makes that of each group
	Map       string      `link:"shared"` // which ranks share memory, for package nodemap; empty if [Mapped] is to bring it
	HostNames string      `link:"shared"` // of the nodes of Map, with commas between
	Facts     []kvs.Pair  `link:"shared"` // keys that the server provides
	Preput    []kvs.Pair  `link:"shared"`
	StepEnv   spec.Env    `link:"shared"` // under Slurm, describes the group as a job step
	HostEnv   spec.Env    // and this node's place in that
	Turns     []int       // for each of Ranks, how many of the job's live ranks on the machine came before it
	Starts    []int       // for each of Ranks, its [Proc.Start], if they have moved here; else nil
	Neighbors int         // the job's live ranks on the node's machine, this group's included
	Restarts  int         // of the job so far
	Lease     *spec.Lease // in a pool, what the ranks have of this host
	Marker    string      // to leave in the checkpoint folder, if not empty
	Proofs    []Marker    // that must be there, since ranks have moved here from those hosts
	Panes     []Pane      // of those of Ranks that have one

	// These are for -torch.
	Share       int // this node's number among those that have ranks of the group, in the order of their lowest ranks
	Shares      int // how many those are
	MaxRestarts int
}

// Mapped brings the node map, if a [Launch] could not say it yet.
type Mapped struct {
	Group     int
	Map       string     `link:"shared"`
	HostNames string     `link:"shared"`
	Facts     []kvs.Pair `link:"shared"`
}

// A Marker is a file that a node has left in the checkpoint folder. Another node that sees it shares that folder.
type Marker struct {
	Name string
	Host string
}

// Introduce tells a node of a group that has no rank on it, since its own ranks may connect to that group by PMIx.
type Introduce struct {
	Launch
}

// RestartRank starts a rank again. The node answers with [Started] or [LaunchFailed].
type RestartRank struct {
	Proc
}

// RemoveMarkers says that the markers whose names have that start are no longer needed.
type RemoveMarkers struct {
	Prefix string
}

// Helper brings the PMIx helper that [WantHelper] has asked for.
type Helper struct {
	Program []byte // empty if mpiexec has none either
}

// Retire makes a node forget a group, and kill any of its ranks that still run.
type Retire struct {
	Group int
}

// Credit lets a node send more [Output].
type Credit struct {
	Stream Stream
	Bytes  int
}

// HoldOutput has a node leave one stream of one rank unread, or go on with it. It is for a reader that others do not share.
type HoldOutput struct {
	Proc
	Stream Stream
	IsHeld bool
}

// Input is a piece of stdin for the ranks that read it. Each is answered with [InputTaken], and a few may be on their way.
type Input struct {
	Data  []byte // empty for end of file, after which a terminal may have more
	Offer bool   // in place of data: a line has been typed. InputTaken is to wait until a rank seems to want it.
}

// Forward passes a signal on to every rank. SIGSTOP and SIGCONT reach all that they have started, too.
type Forward struct {
	Signal     syscall.Signal
	IsFromStep bool // Slurm has sent it to this node's agent, and not to mpiexec.
}

// Checkpoint has each rank signalled once it can have caught the signal.
type Checkpoint struct {
	Signal   syscall.Signal
	Interval time.Duration // between checkpoints; a rank has at least as long to get ready
	IsLast   bool          // Ranks that start later get it too.
}

// Interrupt is Ctrl-C for one rank.
type Interrupt struct {
	Proc
}

// Resize gives the ranks' terminals a new size.
type Resize struct {
	Rows, Columns int
}

// RankDied tells the nodes of a group whose ranks run on that one has died. Barriers no longer wait for it.
type RankDied struct {
	Proc
}

// Stop ends a job whose ranks may still run: Signal to every process, and SIGKILL after Grace.
// The node answers with [Done]. It may follow a Finish or another Stop.
type Stop struct {
	Signal     syscall.Signal
	Grace      time.Duration
	Linger     time.Duration // for a node whose ranks have all exited, to wait first as under [Finish]
	IsPassedOn bool          // Signal has come from outside, and so the ranks may have had it already.
	// AwaitsStart lets a host that is still starting get there or fail, so that the next attempt knows which it is.
	AwaitsStart bool
	// Status and Cause are the verdict, for a node that has a user of its own.
	Status int
	Cause  string
}

// Abandon says that the job is gone. The node kills its ranks, drops their output, and answers with [Done].
type Abandon struct{}

// Finish ends a job whose ranks have all exited. The node waits up to Linger for whatever still holds their output, stops
// what they left running, and answers with [Done].
type Finish struct {
	Grace       time.Duration
	Linger      time.Duration
	MustEnd     bool // within Linger, or else the job has failed
	KeepDaemons bool
}

func (Abandon) isOrder()       {}
func (Launch) isOrder()        {}
func (Open) isOrder()          {}
func (HoldOutput) isOrder()    {}
func (Checkpoint) isOrder()    {}
func (Introduce) isOrder()     {}
func (RestartRank) isOrder()   {}
func (RemoveMarkers) isOrder() {}
func (Helper) isOrder()        {}
func (Retire) isOrder()        {}
func (Credit) isOrder()        {}
func (Stop) isOrder()          {}
func (Finish) isOrder()        {}
func (Input) isOrder()         {}
func (Forward) isOrder()       {}
func (Interrupt) isOrder()     {}
func (Resize) isOrder()        {}
func (RankDied) isOrder()      {}
func (Mapped) isOrder()        {}
