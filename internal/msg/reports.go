package msg

import (
	"syscall"
	"time"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// A Report goes from a node to its job.
type Report interface{ isReport() }

// Started says that a rank's program runs. It comes before any other report of that rank.
type Started struct {
	Proc
	PID  int
	CPUs []int  // that it is bound to, if it is
	Peer string // for a rank that has dialled in, the host that it came from
}

// Launched says that all of a node's ranks of a group have started.
type Launched struct {
	Group
	LinksMPI bool // one of their programs does, or one that their arguments name
	RunsMPI  bool // and it is known to be run, not only named
	WrapsMPI bool // and by way of a wrapper, which may hide the job from it
}

// LaunchFailed says that one of them cannot, and that the node starts no more of them.
type LaunchFailed struct {
	Group
	Status int
	Cause  string
}

// Inited says that a rank has sent init, for the first time or again.
type Inited struct {
	Proc
}

// Finalized says that a rank has sent finalize.
type Finalized struct {
	Proc
}

// Disconnected says that a rank's connection closed between init and finalize. It is the first sign of most deaths.
type Disconnected struct {
	Proc
}

// Aborted says that a rank has asked for the job to end.
type Aborted struct {
	Proc
	Code int
	Text string
}

// Violated says that a rank has broken the protocol beyond repair.
type Violated struct {
	Proc
	Cause string
}

// Alone says that a rank's program has started MPI without knowing of the job, and so runs as a world of one.
type Alone struct {
	Proc
	Program string
	Cause   string
}

// Exited is the last report of a rank, but for its [Output].
type Exited struct {
	Proc
	Code        int
	Signal      syscall.Signal // 0 unless one killed it
	OutOfMemory bool           // the kernel has killed it, or a child of it, to free memory
	Unseen      bool           // it is no child of the node, which knows only that its connection has closed
	CPU         time.Duration  // with that of the children that it has waited for
	PeakMemory  int64          // resident bytes of the largest of them
}

// Status is the exit status as a shell gives it.
func (e Exited) Status() int {
	if e.Signal != 0 {
		return StatusSignalBase + int(e.Signal)
	}
	return e.Code
}

// Stuck says that a rank has been stopped for using the terminal.
type Stuck struct {
	Proc
	Signal syscall.Signal
}

// InputTaken says that a node has room for the next [Input].
type InputTaken struct {
	Job     JobID
	Readers int // that are left on it
}

// Fence says that all of a barrier's members on a node are in it. The next for that barrier comes only after [FenceDone].
type Fence struct {
	Group
	Barrier Barrier
	Puts    []kvs.Pair  // since the node's last Fence
	Version kvs.Version // of the node's copy
	Blob    []byte      // what PMIx has in place of puts
}

// Waiting says that some of them are. See [WatchBarriers].
type Waiting struct {
	Group
	Barrier Barrier
}

// An Op is what a [Request] asks for.
type Op uint8

// The operations on what only the job holds: names, node attributes, and spaces other than the rank's own.
const (
	OpGet Op = iota
	OpPut
	OpGetByIndex
	OpCreateSpace
	OpDestroySpace
	OpPublish
	OpLookup
	OpUnpublish
	OpPutAttribute
	OpGetAttribute
	OpAwaitAttribute
	OpGetTopology // the node answers this one and the next itself
	OpReinit
)

// Request passes a rank's request on. The job ends it with an [Answer] that has the same ID.
type Request struct {
	Proc
	ID       uint64
	Op       Op
	Space    string
	kvs.Pair // for names, the service and the port
	Position int
	Tagged   bool // the rank may send other requests meanwhile
}

// Spawn asks for a new group. The job ends it with an [Answer] that has that group's PMIx namespace
// as its key, and the name of its space as its value.
type Spawn struct {
	Proc
	ID       uint64
	Commands []Command
	ByPMIx   bool
	Preput   []kvs.Pair
	Refusal  string // what the node has found wrong with it
}

// A Command is one program of a [Spawn].
type Command struct {
	Ranks int
	Args  []string
	Info  map[string]string
	Env   []string    // over its parent's
	Hosts []spec.Host // that Info names, as the node has read them
}

// Output is what a rank wrote. Unlike other messages, it only lends its Data, for the call that passes it on.
type Output struct {
	Proc
	Stream Stream
	Data   []byte // empty at the end of the stream
}

// Remark is a line for the user.
type Remark struct {
	Job  JobID
	Text string
}

// Broken says that a node cannot go on. It still answers [Stop].
type Broken struct {
	Job   JobID
	Cause string
}

// Lingering says that a node has waited a while for the output of ranks that have exited, and waits on.
type Lingering struct {
	Job     JobID
	Holders Processes // of that output
}

// Done is a node's last report: its processes are gone, and their output is sent.
type Done struct {
	Job JobID
	// What the ranks had left running at [Finish], and what not even SIGKILL ended.
	Leftovers, Survivors Processes
	// What still held the ranks' output when it had to end: see [Finish.MustEnd].
	Overdue Processes
}

// Processes counts some processes, and names one of them.
type Processes struct {
	Count int
	Name  string
	PID   int // 0 if none of them can be seen
}

func (Started) isReport()      {}
func (Launched) isReport()     {}
func (LaunchFailed) isReport() {}
func (Inited) isReport()       {}
func (Finalized) isReport()    {}
func (Disconnected) isReport() {}
func (Aborted) isReport()      {}
func (Violated) isReport()     {}
func (Exited) isReport()       {}
func (Fence) isReport()        {}
func (Waiting) isReport()      {}
func (Request) isReport()      {}
func (Spawn) isReport()        {}
func (Output) isReport()       {}
func (Broken) isReport()       {}
func (Done) isReport()         {}
func (Stuck) isReport()        {}
func (InputTaken) isReport()   {}
func (Remark) isReport()       {}
func (Lingering) isReport()    {}
func (Alone) isReport()        {}
