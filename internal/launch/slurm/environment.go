package slurm

import (
	"strings"

	"github.com/muster/muster/internal/spec"
)

// externalLauncher is srun's option, from 23.11, for a step that gets all that the job holds on its nodes, whatever else srun is told.
const externalLauncher = "--external-launcher"

// srunEnv returns the environment of srun, given mpiexec's. Older releases pass over the variable, where they would refuse the option.
func srunEnv(own spec.Env, isExternalLauncher bool) spec.Env {
	env := own.WithoutOuterJob().Without(func(name string) bool { return misleadsSrun(name) || name == "SLURM_EXTERNAL_LAUNCHER" })
	if isExternalLauncher {
		env = append(env, "SLURM_EXTERNAL_LAUNCHER=1")
	}
	return env
}

// plainName returns that of a variable without the ending that makes it one component's. srun also reads an older ending.
func plainName(name string) string {
	name, _, _ = strings.Cut(name, spec.ComponentSuffix)
	name, _, _ = strings.Cut(name, "_PACK_GROUP_")
	return name
}

// misleadsSrun reports whether srun would take a variable for an option that was meant for ranks, not for agents. The names are
// from the table env_vars in srun's opt.c, in the releases from 21.08 to 26.05.
func misleadsSrun(name string) bool {
	switch plainName(name) {
	case "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_GPU", "SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_HINT",
		"SLURM_THREADS_PER_CORE", "SLURM_NCORES_PER_SOCKET", "SLURM_NSOCKETS_PER_NODE",
		"SLURM_MEM_BIND", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU", "SLURM_MEM_PER_NODE",
		"SLURM_GPUS", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_SOCKET", "SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_NTASKS_PER_GPU",
		"SLURM_GRES", "SLURM_STEP_GRES", "SLURM_TRES_PER_TASK", "SLURM_TRES_BIND", "SLURM_NTASKS_PER_TRES":
		return true // The agent would get one task's share of its node, or the step would be refused.
	case "SLURM_DISTRIBUTION", "SLURM_HOSTFILE", "SLURM_ARBITRARY_NODELIST", "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET":
		return true // There might not be one agent on each node.
	case "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SRUN_INPUT", "SRUN_OUTPUT", "SRUN_ERROR",
		"SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_DEBUG":
		return true // The streams would be diverted or changed.
	case "SLURM_BCAST", "SLURM_SEND_LIBS", "SLURM_SRUN_MULTI":
		return true // The shell would be copied, or read as a list of programs.
	case "SLURM_OOM_KILL_STEP":
		return true // The job could not name the rank that has run out of memory.
	}
	return false
}

// RanksEnv returns the environment of an agent that srun has started, less what only the options of that srun have put there.
func RanksEnv(agents spec.Env) spec.Env {
	return agents.Without(func(name string) bool {
		switch plainName(name) {
		case "SLURM_EXTERNAL_LAUNCHER", "SLURM_NTASKS_PER_NODE", "SLURM_OVERLAP", "SLURM_MPI_TYPE":
			return true
		}
		return misleadsSrun(name) || strings.HasPrefix(name, "SLURM_CPU_BIND")
	})
}

// StepEnv returns the variables by which a task knows its step.
func StepEnv(tasks spec.Env) spec.Env {
	return tasks.Without(func(name string) bool {
		return !strings.HasPrefix(name, "SLURM_STEP") && !strings.HasPrefix(name, "SLURM_SRUN_COMM_") && name != "SLURM_LAUNCH_NODE_IPADDR"
	})
}
