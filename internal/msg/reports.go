package msg

import (
	"syscall"
	"time"

	"github.com/muster/muster/internal/spec"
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
	Group int
	MPI   spec.MPIUse // the highest of their programs'
}

// LaunchFailed says that one of a node's ranks of a group cannot start, and that the node starts no more of them.
type LaunchFailed struct {
	Group  int
	Status int
	Cause  string
}

// FreePort answers [Open] with a TCP port that nothing on the node's host uses just now.
type FreePort struct {
	Port    int
	Failure string
}

// WantHelper asks mpiexec for its PMIx helper, for a host that has none. The answer is [Helper].
type WantHelper struct{}

// Inited says that a rank has sent init, for the first time or again.
type Inited struct {
	Proc
	Service Service
}

// HasMPI says that a rank that has sent init has an MPI library loaded, though its program gave no sign of that. A node
// looks only under [spec.Node.RunsOn], and only at the first of a group.
type HasMPI struct {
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
	// CodeFollows says that the rank is about to exit with the true code. Code then stands for an exit status of 0.
	CodeFollows bool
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

// StoppedByTerminal says that a rank has been stopped for using the terminal.
type StoppedByTerminal struct {
	Proc
	Signal syscall.Signal
}

// InputTaken answers the oldest [Input] that has no answer, and says that the node has room for one more.
type InputTaken struct {
	Readers int // on it that want more
	Read    int // bytes of the input that one of its ranks is known to have read
}

// Output is what a rank wrote. Unlike other messages, it only lends its Data, for the call that passes it on.
type Output struct {
	Proc
	Stream Stream
	Data   []byte // empty at the end of the stream
}

// Remark is a line for the user.
type Remark struct {
	Text string
}

// Broken says that a node cannot go on. It still answers [Stop].
type Broken struct {
	Status int // for the job, if it is not to be StatusInternal
	Cause  string
	// IsOfHost has the job say first where it has happened. The host's own name may not be the one that the user has listed.
	IsOfHost bool
}

// Lingering says that a node has waited a while for the output of ranks that have exited, and waits on.
type Lingering struct {
	Holders Processes // of that output
}

// Done is a node's last report: its processes are gone, and their output is sent.
type Done struct {
	Leftovers Processes // what the ranks had left running at [Finish]
	Survivors Processes // what not even SIGKILL has ended
	Overdue   Processes // what still held the ranks' output when it had to end: see [Finish.MustEnd]
	InputRead int       // the final [InputTaken.Read]
}

// Processes counts some processes, and names one of them.
type Processes struct {
	Count int
	Name  string
	PID   int // 0 if none of them can be seen
}

func (Started) isReport()           {}
func (FreePort) isReport()          {}
func (Launched) isReport()          {}
func (LaunchFailed) isReport()      {}
func (Inited) isReport()            {}
func (HasMPI) isReport()            {}
func (Finalized) isReport()         {}
func (Disconnected) isReport()      {}
func (Aborted) isReport()           {}
func (Violated) isReport()          {}
func (Exited) isReport()            {}
func (WantHelper) isReport()        {}
func (Output) isReport()            {}
func (Broken) isReport()            {}
func (Done) isReport()              {}
func (StoppedByTerminal) isReport() {}
func (InputTaken) isReport()        {}
func (Remark) isReport()            {}
func (Lingering) isReport()         {}
func (Alone) isReport()             {}
