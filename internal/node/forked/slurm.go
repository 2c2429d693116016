package forked

import (
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/hostlist"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/spec"
)

// mostListedRanks keeps SLURM_GTIDS, which each rank gets, from growing with the square of their number.
const mostListedRanks = 1024

// withSlurmStep returns env with the variables that srun would give the tasks of this node in common.
func withSlurmStep(env spec.Env, launch msg.Launch) spec.Env {
	described := slices.Concat(launch.StepEnv, launch.HostEnv)
	host, _ := described.Lookup("SLURMD_NODENAME")
	env = withOwnComponent(env, host)
	if len(launch.Ranks) <= mostListedRanks {
		ranks := make([]string, len(launch.Ranks))
		for i, rank := range launch.Ranks {
			ranks[i] = strconv.Itoa(rank)
		}
		described = append(described, "SLURM_GTIDS="+strings.Join(ranks, ","))
	}
	env = env.Without(func(name string) bool {
		_, isDescribed := described.Lookup(name)
		return isDescribed || name == "SLURM_GTIDS" || name == "SLURM_PROCID" || name == "SLURM_LOCALID"
	})
	return append(env, described...)
}

// withOwnComponent is for a heterogeneous job, whose plain variables describe its first component or are missing. As under
// srun, they come to name all its nodes, and to say what was asked for the tasks of this one.
func withOwnComponent(env spec.Env, host string) spec.Env {
	components, _ := hostlist.SlurmComponents(env) // mpiexec has read the same.
	if len(components) < 2 {
		return env
	}
	var names []string
	suffix := ""
	for number, component := range components {
		for _, member := range component {
			names = append(names, member.Name)
			if member.Name == host {
				suffix = spec.ComponentSuffix + strconv.Itoa(number)
			}
		}
	}
	for _, name := range []string{"SLURM_JOB_NAME", "SLURM_JOB_PARTITION", "SLURM_CPUS_PER_TASK", "SLURM_NTASKS_PER_NODE",
		"SLURM_MEM_PER_CPU", "SLURM_MEM_PER_NODE", "SLURM_GPUS", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_TASK"} {
		if value, isSet := env.Lookup(name + suffix); isSet {
			env = env.With(name, value)
		} else {
			env = env.Without(func(other string) bool { return other == name })
		}
	}
	all := spec.HostPattern(names)
	return env.With("SLURM_JOB_NODELIST", all).With("SLURM_NODELIST", all).With("SLURM_JOB_NUM_NODES", strconv.Itoa(len(names)))
}

func slurmTaskEnv(r *node.Rank) spec.Env {
	return spec.Env{"SLURM_PROCID=" + strconv.Itoa(r.Proc.Rank), "SLURM_LOCALID=" + strconv.Itoa(r.Local)}
}
