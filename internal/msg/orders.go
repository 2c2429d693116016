package msg

import (
	"syscall"
	"time"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// An Order goes from a job to a node.
type Order interface{ isOrder() }

// Launch starts a node's share of a group. The node answers with [Launched] or [LaunchFailed].
type Launch struct {
	Group
	Size      int
	Ranks     []int      // this node's, ascending
	Apps      []spec.App `link:"shared"`
	Universe  int
	Slots     int  // see [spec.Job]
	ByNode    bool // likewise
	Space     string
	Parent    string     // the space of the group that spawned this one, if one did
	Spawner   *Proc      // the rank that asked for that
	Namespace string     // for PMIx
	Map       string     `link:"shared"` // which ranks share memory, for package nodemap; empty if [Mapped] is to bring it
	HostNames string     `link:"shared"` // of the nodes of Map, with commas between
	Facts     []kvs.Pair `link:"shared"` // keys that the server provides
	Preput    []kvs.Pair `link:"shared"`
	Turns     []int      // for each of Ranks, how many of the job's live ranks on the machine came before it
	Neighbors int        // the job's live ranks on the node's machine, this group's included
	Restarts  int        // of the job so far
	Marker    string     // to leave in the checkpoint folder, if not empty
	Proofs    []Marker   // that must be there, since ranks have moved here from those hosts
}

// Mapped brings what a [Launch] could not say yet.
type Mapped struct {
	Group
	Map       string     `link:"shared"`
	HostNames string     `link:"shared"`
	Facts     []kvs.Pair `link:"shared"`
}

// FenceDone lets ranks out of a barrier.
type FenceDone struct {
	Group
	Barrier string      // its name
	Changes []kvs.Pair  `link:"shared"` // to the group's space, since this node's last FenceDone
	Seen    kvs.Version // of the node's copy, from its last [Fence]
	Blobs   []byte      `link:"shared"` // those of all nodes' Fences, joined
	Failure string      // why some put was not kept, if one was not
}

// WatchBarriers asks for a [Waiting] report whenever ranks of a group wait in a barrier, those who do so now included.
// The job sends it once a rank has ended, since from then on a barrier may be hopeless.
type WatchBarriers struct {
	Group
}

// Answer ends a [Request] or a [Spawn].
type Answer struct {
	Proc
	ID      uint64
	Failure string // empty for success
	kvs.Pair
}

// Retire makes a node forget a group, and kill any of its ranks that still run.
type Retire struct {
	Group
}

// Credit lets a node send more [Output].
type Credit struct {
	Job    JobID
	Stream Stream
	Bytes  int
}

// Input is a piece of stdin for the ranks that read it. The next comes only after [InputTaken].
type Input struct {
	Job   JobID
	Data  []byte // empty for end of file, after which a terminal may have more
	Offer bool   // in place of data: a line has been typed. InputTaken is to wait until a rank seems to want it.
}

// Forward passes a signal on to every rank. SIGSTOP and SIGCONT reach all that they have started, too.
type Forward struct {
	Job    JobID
	Signal syscall.Signal
}

// Interrupt is Ctrl-C for one rank.
type Interrupt struct {
	Proc
}

// Resize gives the ranks' terminals a new size.
type Resize struct {
	Job           JobID
	Rows, Columns int
}

// Bereave tells the nodes of a group whose ranks run on that one has died. Barriers no longer wait for it.
type Bereave struct {
	Proc
}

// Stop ends a job whose ranks may still run: Signal to every process, and SIGKILL after Grace.
// The node answers with [Done]. It may follow a Finish or another Stop.
type Stop struct {
	Job    JobID
	Signal syscall.Signal
	Grace  time.Duration
	Linger time.Duration // for a node whose ranks have all exited, to wait first as under [Finish]
	// The verdict, for a node that has a user of its own.
	Status int
	Cause  string
}

// Finish ends a job whose ranks have all exited. The node waits up to Linger for whatever still holds their output, stops
// what they left running, and answers with [Done].
type Finish struct {
	Job         JobID
	Grace       time.Duration
	Linger      time.Duration
	MustEnd     bool // within Linger, or else the job has failed
	KeepDaemons bool
}

func (Launch) isOrder()        {}
func (FenceDone) isOrder()     {}
func (WatchBarriers) isOrder() {}
func (Answer) isOrder()        {}
func (Retire) isOrder()        {}
func (Credit) isOrder()        {}
func (Stop) isOrder()          {}
func (Finish) isOrder()        {}
func (Input) isOrder()         {}
func (Forward) isOrder()       {}
func (Interrupt) isOrder()     {}
func (Resize) isOrder()        {}
func (Bereave) isOrder()       {}
func (Mapped) isOrder()        {}
