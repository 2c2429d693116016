// Package msg is all that a job and its nodes say to each other: orders go down, and reports go up.
//
// Messages are plain values, and are not changed once sent. Those between a job and one node keep their order. They do
// not name the job or the node, since whatever carries them knows both. Every other protocol lives with its owner.
package msg

import (
	"fmt"
	"strconv"

	"github.com/muster/muster/internal/spec"
)

// Messages returns an empty one of each order and each report, for the links that carry them.
func Messages() []any {
	return []any{
		Open{}, Launch{}, Mapped{}, Introduce{}, Retire{}, RestartRank{}, RankDied{}, RemoveMarkers{}, Helper{},
		Credit{}, HoldOutput{}, Input{}, Forward{}, Checkpoint{}, Interrupt{}, Resize{}, Stop{}, Abandon{}, Finish{},
		Keys{}, ResizePane{},

		FreePort{}, Started{}, Launched{}, LaunchFailed{}, WantHelper{}, Inited{}, HasMPI{}, Finalized{}, Disconnected{}, Aborted{}, Violated{},
		Alone{}, StoppedByTerminal{}, Exited{}, Output{}, InputTaken{}, Remark{}, Broken{}, Lingering{}, Done{},

		Fence{}, FenceDone{}, WatchBarriers{}, Waiting{}, Reopen{},
		Request{}, Spawn{}, Fetch{}, Fetched{}, Answer{},
		PeerGroup{}, ForgetPeer{}, Failed{},
		Probe{}, Probed{},
		Journaled{}, JournalNotice{},
	}
}

// A Proc is one start of one rank.
type Proc struct {
	// Group numbers the ranks that were started together: 0 for the first, and then one for each spawn.
	Group int
	Rank  int
	Start int // 0 for the first
}

// About returns the rank that a message is about, for any message that starts with a Proc.
func (p Proc) About() Proc { return p }

// String names the rank for a user.
func (p Proc) String() string {
	name := "rank " + strconv.Itoa(p.Rank)
	if p.Group > 0 {
		name += " of spawned group " + strconv.Itoa(p.Group)
	}
	return name
}

// NameRanks names ascending ranks of one group for a user.
func NameRanks(group int, numbers []int) string {
	name := fmt.Sprintf("ranks %.300s", spec.Ranges(numbers))
	if len(numbers) == 1 {
		name = fmt.Sprint("rank ", numbers[0])
	}
	if group > 0 {
		name += fmt.Sprint(" of spawned group ", group)
	}
	return name
}

// A Service is the part of a node that speaks one protocol to its ranks. Barriers and requests name theirs, so that the
// job's answer finds its way back.
type Service uint8

// The services.
const (
	PMI Service = iota
	PMIx
	Journal
)

// A Stream is one of a rank's two outputs.
type Stream uint8

// The streams.
const (
	Stdout Stream = iota
	Stderr
	Streams // their number
)

// OutputWindow is how many bytes of each stream a node may send before it has had any [Credit].
const OutputWindow = 512 << 10

// The statuses with which Muster itself ends a job.
const (
	StatusFailed     = 1
	StatusUsage      = 2
	StatusTimeout    = 124
	StatusInternal   = 125
	StatusCannotRun  = 126
	StatusNotFound   = 127
	StatusSignalBase = 128
)
