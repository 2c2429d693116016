package job

import (
	"cmp"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
)

// A pmiState is how far a rank has come in its protocol, be that PMI or PMIx.
type pmiState uint8

const (
	uninited pmiState = iota
	inited
	finalized
)

// A rank is the job's record of one.
type rank struct {
	group  *group
	number int
	start  int // see [msg.Proc]

	// Only the roster alters these.
	share   *share  // nil until it has a node
	domain  *domain // nil until it is known
	absent  bool    // something else starts it, and it has not come
	ended   bool
	dropped bool // it has died, and the others go on without it

	state pmiState
	abort *msg.Aborted // one whose code is to be its exit status
	held  bool         // it is stopped for a debugger
	peer  string       // the host that it has dialled in from, if it has
	pid   int
	began time.Time
	since time.Time // when it entered the state that -status shows

	// These are known once it has ended.
	exit       exit
	cpu        time.Duration
	peakMemory int64
}

func (r *rank) proc() msg.Proc { return msg.Proc{Group: r.group.index, Rank: r.number, Start: r.start} }

// node returns nil for a rank that has none yet.
func (r *rank) node() *node {
	if r.share == nil {
		return nil
	}
	return r.share.node
}

func (r *rank) host() string { return cmp.Or(r.peer, r.share.node.host) }

// whereabouts returns the rank's host, and its pid if that is known.
func (r *rank) whereabouts() string {
	if r.pid == 0 {
		return r.host()
	}
	return r.host() + ", pid " + strconv.Itoa(r.pid)
}

// String names the rank for a user, and says where it is.
func (r *rank) String() string { return fmt.Sprintf("%v (%s)", r.proc(), r.whereabouts()) }

// An exit is how a process ended.
type exit struct {
	code        int
	signal      syscall.Signal
	unseen      bool // only the end of its connection is known
	outOfMemory bool
}

func (e exit) status() int { return msg.Exited{Code: e.code, Signal: e.signal}.Status() }

// String is the verb phrase that follows the rank's name.
func (e exit) String() string {
	how := "exited with status " + strconv.Itoa(e.code)
	if e.unseen {
		how = "lost its connection"
	} else if e.signal != 0 {
		how = "was killed by " + signalName(e.signal)
	}
	if e.outOfMemory {
		how += " (out of memory)"
	}
	return how
}
