package keeper

import (
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// A reaper collects the keeper's children, ranks and orphans alike, and tells the node of the ranks.
type reaper struct {
	ranks   *rankTable
	notices notifier
}

// run returns when there are no children, and no more can come.
func (r reaper) run() {
	for {
		stage, forks := r.ranks.progress() // first, so that a fork during the wait is not missed
		change, hasChildren := sys.AwaitChange()
		switch {
		case !hasChildren && stage == closed:
			return
		case !hasChildren:
			r.ranks.awaitFork(forks)
		case change.Status.Stopped():
			r.stopped(change)
		default:
			r.reaped(change)
		}
	}
}

func (r reaper) reaped(exit sys.Change) {
	rank, isRank := r.ranks.remove(exit)
	if isRank {
		r.exited(rank, exit)
	}
}

// exited is for a rank that is not in the table. Any goroutine may call it.
func (r reaper) exited(rank liveRank, exit sys.Change) {
	stage, _ := r.ranks.progress()
	if rank.replaceable && exit.Status != 0 && stage == open {
		_ = sys.KillGroup(exit.PID, unix.SIGKILL) // it may have left nothing
	}
	r.notices.changed(rank.id, exit)
}

// stopped tells of a rank that has touched the terminal from its own process group, and that nothing will ever resume.
func (r reaper) stopped(stop sys.Change) {
	if signal := stop.Status.StopSignal(); signal != unix.SIGTTIN && signal != unix.SIGTTOU {
		return
	}
	if id := r.ranks.idOf(stop.PID); id != 0 {
		r.notices.changed(id, stop)
	}
}
