package node

import (
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/streams"
)

// A Group is a node's share of a group of ranks.
type Group struct {
	msg.Launch

	// A source that starts programs fills these in.
	Programs []*Program   // those that have a rank here, in the order of the launch
	Seats    []place.Seat // one for each of Ranks
	Crowded  bool         // Ranks outnumber CPUs, and so must not spin.

	members      []*Rank
	isAbandoned  bool
	searchedRank *Rank // see [mpiSearch]
}

// IsAbandoned reports whether no more of the group's ranks are to start, since one could not or the group is retired.
func (g *Group) IsAbandoned() bool { return g.isAbandoned }

// Members returns the latest start of each of Ranks. There are none while the group is being prepared.
func (g *Group) Members() []*Rank { return g.members }

func (g *Group) member(number int) *Rank {
	local, isHere := slices.BinarySearch(g.Ranks, number)
	if !isHere || g.members == nil {
		return nil
	}
	return g.members[local]
}

// AppOf returns the app that a rank of the group runs.
func (g *Group) AppOf(number int) spec.App {
	return g.Apps[spec.AppNumbers(g.Apps, []int{number})[0]].Whole()
}

// MPI returns the highest use that the group's programs make of MPI.
func (g *Group) MPI() (use spec.MPIUse) {
	for _, p := range g.Programs {
		use = max(use, p.Found.Profile.Use)
	}
	return use
}

// A Program is what a node's ranks of one app have in common.
type Program struct {
	Number int // of the app, in its launch
	App    spec.App
	Found  program.Program

	// The services add to these.
	Env         spec.SharedEnv
	Connections int // how many descriptors they will hold for each rank
	PMIx        PMIxAccess
}

// PMIxAccess is how a program can reach PMIx, or why it cannot. It explains a rank that runs as a world of one.
type PMIxAccess struct {
	Namespace string // is empty if PMIx is not offered
	Address   netip.AddrPort
	WhyNot    string // is set if PMIx is not offered to a program that may need it
}

// A Rank is one start of one rank.
type Rank struct {
	Proc    msg.Proc
	Group   *Group
	Local   int      // its place among the group's ranks on this node
	Program *Program // if the group has programs
	PID     int      // once it has started, if it is known

	isRunning    bool
	startedAt    time.Time
	connectedAt  time.Time // of its first init
	isFinalized  bool      // It has sent finalize since its last init.
	hasSucceeded bool
	hasCaught    bool // It has been seen to catch the checkpoint signal.
	outputs      []*streams.Stream
	stdin        *streams.Reader // nil unless stdin is relayed to it
}

// IsRunning reports whether the rank has started, and has not exited.
func (r *Rank) IsRunning() bool { return r.isRunning }

// HasConnected reports whether the rank has ever sent init, to any service.
func (r *Rank) HasConnected() bool { return !r.connectedAt.IsZero() }

// HasEndedWell reports whether the rank has finalized, and then exited with status 0.
func (r *Rank) HasEndedWell() bool { return r.isFinalized && r.hasSucceeded }

func (r *Rank) mpi() spec.MPIUse {
	if r.Program == nil {
		return spec.NoMPI
	}
	return r.Program.Found.Profile.Use
}

// flushOutput passes on what the rank has written so far, as far as there is credit.
func (r *Rank) flushOutput() {
	for _, s := range r.outputs {
		s.Flush()
	}
}

func (r *Rank) closeStdin() {
	if r.stdin != nil {
		r.stdin.Close()
	}
}

// A Process is a rank that has started, as its source hands it over.
type Process struct {
	PID     int
	CPUs    []int  // that it is bound to, if it is
	Peer    string // the host that it has dialled in from, if it has
	Stdin   streams.WriteEnd
	Outputs []Output
}

// An Output is the node's end of something that a rank writes to.
type Output struct {
	Stream msg.Stream
	End    streams.ReadEnd
}
