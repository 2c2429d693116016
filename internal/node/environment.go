package node

import (
	"cmp"
	"strconv"

	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

func (n *Node) isCrowded(ranks int) bool {
	if n.options.Crowded != nil {
		return *n.options.Crowded
	}
	return ranks > 1 && ranks > n.System.CPUs()
}

// isOwnVariable reports whether Muster alone decides if a rank has this variable, and its value.
func isOwnVariable(name string) bool {
	switch name {
	case "PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_PORT", "PMI_ID", "PMI_SPAWNED", "PMI_HOSTNAME", "MPI_LOCALNRANKS", "MPI_LOCALRANKID",
		"MUSTER_RESTART_COUNT":
		return true
	}
	return false
}

// groupEnv returns the environment that an app's ranks on this node have in common.
func (n *Node) groupEnv(g *group, app spec.App, found program.Program) spec.Env {
	env := found.Env.Without(isOwnVariable).WithDefault("GFORTRAN_UNBUFFERED_PRECONNECTED", "y")
	if g.crowded {
		env = program.WithoutSpinning(env, program.PMI)
	}
	if app.Dir != "" {
		env = env.With("PWD", found.Dir)
	}
	if n.options.CheckpointDir != "" {
		env = env.With("MUSTER_CHECKPOINT_DIR", n.options.CheckpointDir)
	}
	if n.options.Name != "" && !app.Filtered {
		env = env.With("HOSTNAME", n.options.Name)
	}
	if n.options.Scheduler == "slurm" { // they would describe the agent, or the batch script
		size := strconv.Itoa(g.Size)
		env = env.Without(func(name string) bool { return name == "SLURM_PROCID" || name == "SLURM_LOCALID" }).
			With("SLURM_NTASKS", size).With("SLURM_NPROCS", size)
	}
	env = append(env, "PMI_HOSTNAME="+cmp.Or(n.options.Name, n.Hostname), "MPI_LOCALNRANKS="+strconv.Itoa(len(g.Ranks)))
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
	env := spec.Env{identity, "MPI_LOCALRANKID=" + strconv.Itoa(r.local), "MUSTER_RESTART_COUNT=" + strconv.Itoa(r.group.Restarts+r.proc.Start)}
	if offer := r.offer(); offer != nil {
		env = append(env, offer.RankEnv(r.local)...)
	}
	if n.options.Scheduler == "slurm" {
		env = append(env, "SLURM_PROCID="+strconv.Itoa(r.proc.Rank), "SLURM_LOCALID="+strconv.Itoa(r.local))
	}
	return env
}
