package cmdline

import (
	"cmp"
	"os/exec"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/hostlist"
	"github.com/muster/muster/internal/spec"
)

// firstSpecialStep is the lowest of the ids that Slurm gives to steps such as a batch script or salloc's shell.
const firstSpecialStep = 0xfffffff0

// settleOwnHostInSlurm decides how the ranks on this host come to be part of the Slurm job. Without srun they are just forked.
func settleOwnHostInSlurm(view hostView, env spec.Env) {
	job, cluster := view.job, &view.job.Cluster
	if _, id := env.First("SLURM_JOB_ID"); id == "" || cluster.Launcher != "slurm" || job.Node.Singleton != nil || job.Cliques > 1 {
		return
	}
	components, _ := hostlist.SlurmComponents(env) // An error has been reported, unless the user has chosen other hosts.
	allocated := slices.Concat(components...)
	at := slices.IndexFunc(allocated, view.isThisHost)
	if _, err := exec.LookPath(cmp.Or(cluster.Exec, "srun")); err != nil || at < 0 {
		return
	}
	cluster.Alias = allocated[at].Name
	_, isInJob := env.Lookup("SLURMD_NODENAME")
	_, stepText := env.First("SLURM_STEP_ID")
	step, err := strconv.ParseUint(stepText, 10, 32)
	switch {
	case !isInJob: // salloc has run mpiexec outside the job's CPUs and GPUs, where scancel does not reach.
		cluster.NoFork = true
	case err == nil && step < firstSpecialStep:
		cluster.LocalStep = spec.LocalStepIfRemote
	default:
		cluster.LocalStep = spec.LocalStepAlways
	}
}
