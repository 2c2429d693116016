package job

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/spec"
)

// A job that has outlived a host still has that host in its plan. These keep spawned ranks off it.

// refuseLostHosts refuses a spawn that names a host that is lost.
func (st *starter) refuseLostHosts(apps []spec.App) error {
	isLost := func(named spec.Host) bool {
		return slices.ContainsFunc(st.nodes.all, func(n *node) bool { return n.stage == gone && n.host == named.Name })
	}
	for _, app := range apps {
		if at := slices.IndexFunc(app.Hosts, isLost); at >= 0 {
			return fmt.Errorf("its host %s is gone", app.Hosts[at].Name)
		}
	}
	return nil
}

// nodeOrSubstitute returns the node that a rank has been dealt. If that is lost, it returns the one with most free slots.
func (st *starter) nodeOrSubstitute(index int) *node {
	best := st.nodes.all[index]
	if best.stage != gone {
		return best
	}
	free := func(n *node) int { return st.plan.Hosts[n.index].Slots - n.machine.live }
	for _, n := range st.nodes.all {
		if n.stage == gone || st.recovery.lostHosts[n.index] {
			continue
		}
		if best.stage == gone || free(n) > free(best) {
			best = n
		}
	}
	return best
}
