// Package msg is all that a job and its nodes say to each other: orders go down, and reports go up.
//
// Messages are plain values, and are not changed once sent. Those between a job and one node keep their order.
// Each names its job, and where it has them its group and its rank.
package msg

import (
	"iter"
	"slices"
	"strconv"
)

// A JobID tells a job from the others that a node may have heard of.
type JobID uint64

// A Group is the ranks that were started together, and share a space and a barrier.
type Group struct {
	Job   JobID
	Index int // 0 for the first ranks, then one for each spawn
}

// A Proc is one start of one rank.
type Proc struct {
	Group
	Rank  int
	Start int // 0 for the first
}

// String names the rank for a user.
func (p Proc) String() string {
	name := "rank " + strconv.Itoa(p.Rank)
	if p.Index > 0 {
		name += " of spawned group " + strconv.Itoa(p.Index)
	}
	return name
}

// A Barrier is one of a group's barriers. The zero value is the plain one, of all its ranks.
type Barrier struct {
	Name    string
	Members []int // ascending; nil for all
}

// Has reports whether a rank of the group is a member.
func (b Barrier) Has(rank int) bool {
	_, listed := slices.BinarySearch(b.Members, rank)
	return listed || b.Members == nil
}

// Each yields the members, of a group of that size.
func (b Barrier) Each(size int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for rank := 0; b.Members == nil && rank < size; rank++ {
			if !yield(rank) {
				return
			}
		}
		for _, rank := range b.Members {
			if rank >= 0 && rank < size && !yield(rank) {
				return
			}
		}
	}
}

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

// Messages returns an empty one of each order and each report, for the links that carry them.
func Messages() []any {
	return []any{
		Launch{}, Mapped{}, FenceDone{}, WatchBarriers{}, Answer{}, Retire{}, Credit{}, Input{}, Forward{}, Interrupt{}, Resize{},
		Bereave{}, Stop{}, Finish{}, RemoveMarkers{}, Reopen{}, Revive{}, Probe{}, Helper{}, Introduce{}, Fetch{},

		Started{}, Launched{}, LaunchFailed{}, Inited{}, Finalized{}, Disconnected{}, Aborted{}, Violated{}, Alone{}, Exited{},
		Stuck{}, InputTaken{}, Fence{}, Waiting{}, Request{}, Spawn{}, Output{}, Remark{}, Broken{}, Lingering{}, Done{},
		Probed{}, WantHelper{}, Meet{}, Fetched{},
	}
}
