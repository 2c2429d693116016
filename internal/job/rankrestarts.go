package job

import "github.com/muster/muster/internal/msg"

// rankRestarts starts a failed rank again by itself, while the others run on.
type rankRestarts struct {
	alarms   *alarms
	nodes    *nodeTable
	roster   *roster
	verdict  *verdict
	recovery *recovery
}

// restart counts the rank as live at once, so that barriers wait for it, and orders its start after a pause.
func (rs *rankRestarts) restart(f failure) {
	r := f.rank
	rs.roster.restart(r)
	if g := r.group; g.neverInited != nil && g.neverInited.rank == r {
		g.neverInited = nil
	}
	next := r.proc()
	pause := rs.recovery.restartRank(next, f.cause)
	rs.alarms.setAfter(new(alarm), pause, func() {
		if rs.verdict.phase == running && !r.group.isRetired && r.start == next.Start { // It may have moved meanwhile.
			rs.nodes.order(r.node(), msg.RestartRank{Proc: next})
		}
	})
}
