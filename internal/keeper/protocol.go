// Package keeper starts, reaps and kills a node's ranks, from a process of its own.
//
// A fork copies the descriptor table, and a node holds three descriptors a rank, so a node that forked would start ranks
// in quadratic time. The keeper is the same program started again. It holds almost no descriptors, hands each rank's
// to the node, adopts orphans, and kills everything below it when the node goes away, however that happens.
//
// [Parent] and [Keeper] are the node's side, and belong to its event loop. A [Listener] hears of each rank's start before
// its exit. If the keeper dies, the kernel kills the ranks and the Parent kills the rest.
//
// [Main] is the keeper's side. One goroutine reads orders, and hands them to a forker and a killer, while a reaper waits for
// children. Those three share only a table of ranks. The keeper knows nothing of PMI, and never judges an exit.
package keeper

import (
	"time"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// Orders go down a stream socket, since an environment may not fit in a packet. Notices come up a packet socket, each
// with its descriptors. Both ends are the same build, so there is no version, and a malformed record is a bug.

type kind int

// These are the orders, each with the values that follow it.
const (
	orderProgram      kind = iota // Program: for the starts that follow
	orderStart                    // ID, Rank
	orderSignal                   // ID, signal: to a rank's process group
	orderWatch                    // take note of the signals that come to the keeper itself
	orderPassOn                   // signal, Route: to every rank that has not had it
	orderEndPassingOn             // signal: like orderEnd, unless the ranks have had it
	orderSuspend                  // whether to stop everything, or to resume it
	orderReserve                  // make all the threads that may ever be needed
	orderRemove                   // pattern, whether to remove its files now or at the end
	orderSpare                    // pattern: do not remove its files after all
	orderEnd                      // signal, milliseconds to wait first: to everything, then exit once it is all gone
	orderRest                     // the same, but if nothing is there, remove the files and stay for another node
	orderRelease                  // exit, and leave everything running
	orderLimits                   // spec.Limits: for the ranks that follow
	orderLease                    // milliseconds within which the next must come, or else everything is killed; 0 for no limit
)

// These are the notices, each with the values that follow it.
const (
	noticeStarted   kind = iota // ID, pid, whether it has a terminal, the File of each descriptor that comes with it
	noticeFailed                // ID, errno
	noticeChanged               // ID, wait status, microseconds of CPU, peak bytes
	noticeLeftovers             // Processes: what orderEnd found
	noticeExpired               // the lease has, so everything is about to be killed
	noticeRests                 // orderRest has found nothing
	noticeBye                   // Processes: what SIGKILL did not end
)

// An ID is a node's name for a process that it has ordered.
type ID int

// A Program is what many ranks have in common.
type Program struct {
	Path string // as execve takes it, after the change to Dir
	Args []string
	Env  []string
	Dir  string

	EnvPatch spec.Patch // is applied to Env on the way to the keeper, so that many programs can share that

	PMISocket   bool // give each a socket, and PMI_FD
	Terminal    bool // stdout is a pseudo-terminal, or a pipe if none can be had
	MergeStderr bool // stderr is stdout
	Debuggable  bool // start it through the stub
	Held        bool // and have that stop it
	Replaceable bool // if it fails, its process group is killed, to make way for another start
	// IgnoresSIGPIPE lets it outlive a write to a dead rank's socket, which Open MPI makes without MSG_NOSIGNAL.
	// It then holds for all later programs of the keeper too.
	IgnoresSIGPIPE bool
}

// FullPath is Path as it is seen from outside Dir.
func (p Program) FullPath() string {
	if p.Dir == "" || p.Path[0] == '/' {
		return p.Path
	}
	return p.Dir + "/" + p.Path
}

// A Rank is what one start of a program has for itself.
type Rank struct {
	Env           []string // more variables
	CPUs          []int    // to bind it to; none leaves it unbound
	Stdin         Input
	Rows, Columns int // of its terminal, if it gets one
}

// An Input is what a rank's stdin is.
type Input int

// These are the inputs. The terminals fall back on a pipe.
const (
	NoInput Input = iota
	InheritedInput
	PipedInput
	// TypedInput is a terminal that does not echo, since its lines have been echoed where they were typed.
	TypedInput
	// ControllingInput is a terminal that is all the rank's own: it echoes, and controls a session that the rank leads.
	ControllingInput
	// PaneInput is ControllingInput for a terminal that a pane shows, and that therefore adds the carriage returns too.
	PaneInput
)

func (in Input) isTerminal() bool    { return in == TypedInput || in.isControlling() }
func (in Input) isControlling() bool { return in == ControllingInput || in == PaneInput }

func (in Input) terminalMode() sys.TerminalMode {
	switch in {
	case ControllingInput:
		return sys.EchoingTerminal
	case PaneInput:
		return sys.WholeTerminal
	default:
		return sys.PassiveTerminal
	}
}

// A File names the node's end of one of a rank's descriptors. All but PMI are in non-blocking mode.
type File int

// These are the files.
const (
	Stdin File = iota
	Stdout
	Stderr
	Screen // what the rank writes to the terminal on its stdin, if that is not its stdout
	PMI
	fileCount
)

// Files are the node's ends of a rank's descriptors.
type Files struct {
	FDs      [fileCount]int // -1 for one that the rank does not have
	Terminal bool           // Stdin, and Stdout if the Program asks for it, are the master of a pseudo-terminal
}

func noFiles() Files { return Files{FDs: [...]int{-1, -1, -1, -1, -1}} }

// Usage is what a rank has used, with the children that it has waited for.
type Usage struct {
	CPU        time.Duration
	PeakMemory int64 // bytes
}

// Processes counts some processes, and names one of them.
type Processes struct {
	Count int
	Name  string
	PID   int
}
