package cmdline

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/mapping"
	"github.com/muster/muster/internal/spec"
)

// intelVariables are what Intel's launcher would read for a job. They do not count for a program of Open MPI.
type intelVariables struct {
	job *spec.Job
	env spec.Env // has what options have set for the first program, and then the caller's variables
}

func newIntelVariables(job *spec.Job, caller spec.Env) intelVariables {
	if first := job.Apps[0]; len(first.Given) > 0 {
		return intelVariables{job, slices.Concat(first.Whole().Env, caller)}
	}
	return intelVariables{job, caller}
}

func (v intelVariables) areHeeded() bool { return !isForOpenMPI(v.job, v.job.Apps[0]) }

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

func (v intelVariables) checkSupported() error {
	if !slices.ContainsFunc(v.env, func(entry string) bool { return strings.HasPrefix(entry, "I_MPI_") }) {
		return nil
	}
	for _, refused := range refusedIntelVariables() {
		name, value := v.env.First(refused.names)
		isDefault := strings.HasSuffix(name, "_SIGNAL") && (value == "9" || value == "15")
		if value != "" && !isDefault && v.areHeeded() {
			return fmt.Errorf("%s=%s is not supported: %s", name, brief(value), refused.help)
		}
	}
	return nil
}

// pin adds Intel's pinning to a request, unless an option says how to bind.
func (v intelVariables) pin(request *mapping.Request, everyone scope, programs []scope) error {
	_, value := v.env.First(mapping.IntelVariables)
	if (value == "" && len(programs) == 1) || request.SaysHowToBind() {
		return nil
	}
	if err := v.checkPinnedAlike(everyone, programs); err != nil {
		return err
	}
	if value == "" || !v.areHeeded() {
		return nil
	}
	return request.PinAsIntel(v.env)
}

// checkPinnedAlike refuses a later program to which options give other values of Intel's pinning variables than the first has.
func (v intelVariables) checkPinnedAlike(everyone scope, programs []scope) error {
	ours := pinningVariables(v.env)
	slices.Reverse(ours) // In an environment the first entry of a name counts, and among options the last.
	wanted := lastValues(ours)
	var differing []string // The first program has its own values for these of the job's variables.
	for name, value := range lastValues(pinningVariables(everyone.variables)) {
		if value != wanted[name] {
			differing = append(differing, name)
		}
	}
	slices.Sort(differing)
	for _, own := range programs[1:] {
		theirs := lastValues(pinningVariables(own.variables))
		for _, name := range slices.Concat(differing, slices.Sorted(maps.Keys(theirs))) {
			if value, isOwn := theirs[name]; !isOwn || value != wanted[name] {
				return fmt.Errorf("%s: %w", name, errPinnedApart)
			}
		}
	}
	return nil
}

func pinningVariables(env spec.Env) spec.Env {
	return env.Without(func(name string) bool { return !strings.HasPrefix(name, "I_MPI_PIN") })
}

func lastValues(env spec.Env) map[string]string {
	values := make(map[string]string, len(env))
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return values
}

var errPinnedApart = errors.New("the programs of one job cannot be pinned in different ways; list each rank's CPUs with -bind-to user:LIST")
