package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

// intelEnv returns what Intel's launcher would read for a program: what options have set, and then the caller's variables.
func (p *parser) intelEnv(app spec.App) spec.Env {
	if len(app.Given) == 0 {
		return p.env
	}
	return slices.Concat(app.Whole().Env, p.env)
}

// refusedIntelVariables are those that Intel's launcher acts on, and that would change how ranks run.
func refusedIntelVariables() []variable {
	return []variable{
		{"I_MPI_GTOOL", toolAdvice},
		{"I_MPI_BIND_NUMA I_MPI_HBW_POLICY I_MPI_HBM_POLICY", "run the program under numactl"},
		{"I_MPI_OFFLOAD_DEVICES I_MPI_OFFLOAD_DEVICE_LIST I_MPI_OFFLOAD_CELL_LIST I_MPI_OFFLOAD_DOMAIN I_MPI_OFFLOAD_DOMAIN_SIZE",
			"list the devices in ZE_AFFINITY_MASK, and use -gpus-per-proc"},
		{"I_MPI_JOB_ABORT_SIGNAL I_MPI_JOB_TIMEOUT_SIGNAL", "ranks get SIGTERM and then SIGKILL; see -grace and -checkpoint-signal"},
	}
}

func (p *parser) checkIntelVariables() error {
	env := p.intelEnv(p.Job.Apps[0])
	if !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "I_MPI_") }) {
		return nil
	}
	for _, refused := range refusedIntelVariables() {
		name, value := env.First(refused.names)
		isDefault := strings.HasSuffix(name, "_SIGNAL") && (value == "9" || value == "15")
		if value != "" && !isDefault && !p.isForOpenMPI(p.Job.Apps[0]) {
			return fmt.Errorf("%s=%s is not supported: %s", name, brief(value), refused.help)
		}
	}
	return nil
}
