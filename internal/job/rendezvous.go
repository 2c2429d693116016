package job

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// Under -torch the ranks are told where rank 0 will listen. Both the address and the port depend on where it runs, and so
// are found anew for each attempt.
const (
	masterAddress = "MASTER_ADDR"
	masterPort    = "MASTER_PORT"
)

// askForPort has rank 0's node find a free port, unless the user has named one. The other hosts start meanwhile.
func (st *starter) askForPort(g *group) {
	if port := givenValue(g.launch.Apps, masterPort); port != "" {
		st.launchAt(g, port)
		return
	}
	g.awaitsPort = true
	g.launching++
	for _, s := range g.shares {
		st.nodes.order(s.node, msg.Open{WantsPort: s == g.ranks[0].share})
	}
}

func (st *starter) portFound(report msg.FreePort) {
	g := st.roster.groups[0]
	if g == nil || !g.awaitsPort || st.verdict.phase != running {
		return
	}
	if report.Failure != "" {
		cause := "-torch: cannot find a free port on " + g.ranks[0].host() + ": " + report.Failure
		st.verdict.fail(failure{kind: fault, status: msg.StatusInternal, cause: cause})
		return
	}
	g.awaitsPort = false
	g.launching--
	st.launchAt(g, strconv.Itoa(report.Port))
}

func (st *starter) launchAt(g *group, port string) {
	address := cmp.Or(givenValue(g.launch.Apps, masterAddress), st.addressOfRankZero(g))
	g.launch.Apps = spec.WithEnvs(g.launch.Apps, func(app spec.App) spec.Env {
		return app.Env.WithDefault(masterAddress, address).WithDefault(masterPort, port)
	})
	st.launchShares(g)
}

// givenValue returns the first that the user has given to any program, since all must agree.
func givenValue(apps []spec.App, name string) string {
	for _, app := range apps {
		if value, _ := app.Whole().Env.Lookup(name); value != "" {
			return value
		}
	}
	return ""
}

func (st *starter) addressOfRankZero(g *group) string {
	host := st.plan.Hosts[g.ranks[0].node().index]
	switch {
	case !slices.ContainsFunc(g.shares, func(s *share) bool { return s.node.isRemote }):
		return "127.0.0.1" // A host's name need not resolve.
	case host.Local:
		return cmp.Or(host.Address, st.spec.Cluster.Callback, host.Name)
	}
	return cmp.Or(host.Address, host.Name)
}
