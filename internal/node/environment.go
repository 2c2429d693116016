package node

import (
	"strconv"

	"github.com/muster/muster/internal/spec"
)

// remedies keep MPI libraries from spinning while they wait, which makes a job crawl when ranks outnumber CPUs.
var remedies = [...]struct{ name, value string }{
	{"MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1"}, // MPICH 5
	{"MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "16"},
	{"I_MPI_WAIT_MODE", "1"}, // Intel MPI
}

func (n *Node) isCrowded(ranks int) bool {
	if n.options.Crowded != nil {
		return *n.options.Crowded
	}
	return ranks > 1 && ranks > n.System.CPUs()
}

// isOwnVariable reports whether Muster alone decides if a rank has this variable, and its value.
func isOwnVariable(name string) bool {
	switch name {
	case "PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_PORT", "PMI_ID", "PMI_SPAWNED", "PMI_HOSTNAME", "MPI_LOCALNRANKS", "MPI_LOCALRANKID":
		return true
	}
	return false
}

// groupEnv returns the environment that an app's ranks on this node have in common.
func (n *Node) groupEnv(g *group, app spec.App, crowded bool) spec.Env {
	env := app.Env.Without(isOwnVariable).WithDefault("GFORTRAN_UNBUFFERED_PRECONNECTED", "y")
	if crowded {
		for _, remedy := range remedies {
			env = env.WithDefault(remedy.name, remedy.value)
		}
	}
	if app.Dir != "" {
		env = env.With("PWD", absolute(app.Dir))
	}
	env = append(env, "PMI_HOSTNAME="+n.Hostname, "MPI_LOCALNRANKS="+strconv.Itoa(len(g.Ranks)))
	if g.Parent != "" {
		env = append(env, "PMI_SPAWNED=1")
	}
	if n.port != nil {
		return append(env, "PMI_PORT="+n.port.address)
	}
	return append(env, "PMI_SIZE="+strconv.Itoa(g.Size))
}

// rankEnv returns a rank's own variables. The keeper adds PMI_FD.
func (n *Node) rankEnv(r *rank) spec.Env {
	identity := "PMI_RANK=" + strconv.Itoa(r.proc.Rank)
	if n.port != nil {
		identity = "PMI_ID=" + strconv.Itoa(n.port.admit(r))
	}
	return spec.Env{identity, "MPI_LOCALRANKID=" + strconv.Itoa(r.local)}
}
