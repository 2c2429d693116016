package msg

import (
	"iter"
	"slices"

	"github.com/muster/muster/kvs"
)

// A BarrierID tells a barrier from the others that are open. The zero value is PMI's plain barrier of the first group.
type BarrierID struct {
	Service Service
	Group   int
	Name    string
}

// A Barrier is a set of ranks that wait for each other.
type Barrier struct {
	BarrierID
	Members []int    // the ranks of Group that take part, ascending; nil for all
	Others  []Party  // the ranks of further groups that do, which only PMIx has
	Meeting *Meeting // nil unless ranks of other jobs take part too
}

// Parties returns the members of each group that takes part.
func (b Barrier) Parties() []Party { return append([]Party{b.Home()}, b.Others...) }

// Home returns the members that are of the barrier's own group.
func (b Barrier) Home() Party { return Party{b.Group, b.Members} }

// A Party is some ranks of one group.
type Party struct {
	Group   int
	Members []int // ascending; nil for all
}

// Has reports whether a rank of the group is a member.
func (p Party) Has(rank int) bool {
	_, listed := slices.BinarySearch(p.Members, rank)
	return listed || p.Members == nil
}

// Each yields the members, given the size of the group. It leaves out any that the group does not have.
func (p Party) Each(size int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for rank := 0; p.Members == nil && rank < size; rank++ {
			if !yield(rank) {
				return
			}
		}
		for _, rank := range p.Members {
			if rank >= 0 && rank < size && !yield(rank) {
				return
			}
		}
	}
}

// Fence reports that all of a barrier's members on a node are in it. The next for that barrier comes only after [FenceDone].
type Fence struct {
	Barrier Barrier
	Puts    Pairs       // to the group's space, since the node's last Fence
	Version kvs.Version // of the node's copy of that space
	Blob    []byte      // what PMIx has in place of puts
}

// FenceDone lets ranks out of a barrier.
type FenceDone struct {
	Barrier BarrierID
	Serial  int         // the same on all nodes, and for no other barrier of the job
	Changes Pairs       `link:"shared"` // to the group's space, since this node's last FenceDone
	Seen    kvs.Version // the Version of this node's last Fence
	Blobs   []byte      `link:"shared"` // those of all nodes, joined
	Failure string      // why the barrier was refused or a put was lost; empty for success
}

// WatchBarriers asks for a [Waiting] report whenever ranks of a group wait in a barrier, those who do so now included.
// The job sends it once a rank has ended, since from then on a barrier may be hopeless.
type WatchBarriers struct {
	Group int
}

// Waiting reports that some of a barrier's members on a node are in it. See [WatchBarriers].
type Waiting struct {
	Barrier Barrier
}

// Reopen takes back a node's last [Fence] of a barrier, since one of the ranks in it has died and will come again.
type Reopen struct {
	Barrier BarrierID
}

func (Fence) isReport()        {}
func (Waiting) isReport()      {}
func (FenceDone) isOrder()     {}
func (WatchBarriers) isOrder() {}
func (Reopen) isOrder()        {}
