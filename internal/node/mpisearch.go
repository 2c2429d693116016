package node

import (
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// An mpiSearch finds out whether a group whose program gave no sign of MPI has an MPI library after all, behind a wrapper.
// The job must know that before it lets ranks run on without one that has never called MPI_Init.
//
// A look reads all of /proc, so one connected rank stands for its group.
type mpiSearch struct {
	ranks    *Ranks
	isWanted bool
}

func (s mpiSearch) rankConnected(r *Rank) {
	g := r.Group
	if !s.isWanted || g.MPI() != spec.NoMPI || g.searchedRank != nil {
		return
	}
	g.searchedRank = r
	s.ranks.parts.Inspector.FindMPI(r, func(hasMPI bool) {
		if hasMPI {
			s.ranks.report(msg.HasMPI{Proc: r.Proc})
		}
	})
}

// rankKilled looks at another rank, since this one may have died before the look. The signal that tells of a peer's death
// kills a wrapper just then.
func (s mpiSearch) rankKilled(r *Rank) {
	g := r.Group
	if g.searchedRank != r {
		return
	}
	g.searchedRank = nil
	if i := slices.IndexFunc(g.members, func(other *Rank) bool { return other.isRunning && other.HasConnected() }); i >= 0 {
		s.rankConnected(g.members[i])
	}
}
