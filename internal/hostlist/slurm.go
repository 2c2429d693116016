package hostlist

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/spec"
)

const (
	// For a heterogeneous job, salloc sets only the variables of the components.
	slurmNodes     = "SLURM_JOB_NODELIST SLURM_NODELIST SLURM_JOB_NODELIST_HET_GROUP_0"
	slurmNodeCount = "SLURM_JOB_NUM_NODES SLURM_NNODES SLURM_JOB_NUM_NODES_HET_GROUP_0"
	slurmTasks     = "SLURM_TASKS_PER_NODE"
)

func slurmHosts(_ string, env spec.Env) ([]spec.Host, error) {
	components, err := SlurmComponents(env)
	return slices.Concat(components...), err
}

// SlurmComponents returns the hosts of each component of a heterogeneous job. Any other job has one.
func SlurmComponents(env spec.Env) (components [][]spec.Host, err error) {
	componentOf := map[string]int{}
	for number := 0; ; number++ {
		suffix := spec.ComponentSuffix + strconv.Itoa(number)
		names, isThere := env.Lookup("SLURM_JOB_NODELIST" + suffix)
		if !isThere {
			break
		}
		hosts, err := withTaskCounts(names, slurmTasks+suffix, env)
		if err != nil {
			return nil, err
		}
		for _, host := range hosts {
			if other, isShared := componentOf[host.Name]; isShared { // Its one agent could have the CPUs of only one of them.
				return nil, fmt.Errorf("components %d and %d of the heterogeneous job share %s, which mpiexec cannot use for both; ask for --exclusive",
					other, number, host.Name)
			}
			componentOf[host.Name] = number
		}
		components = append(components, hosts)
	}
	if len(components) > 0 {
		return components, nil
	}
	_, names := env.First(slurmNodes)
	hosts, err := withTaskCounts(names, slurmTasks, env)
	return [][]spec.Host{hosts}, err
}

// withTaskCounts reads counts such as 2,1(x3). Within a step they are the step's, and may be fewer than the job's hosts.
func withTaskCounts(names, countsVariable string, env spec.Env) ([]spec.Host, error) {
	hosts, err := Parse(names)
	if err != nil {
		return nil, err
	}
	counts, _ := env.Lookup(countsVariable)
	rest := hosts
	for item := range strings.SplitSeq(counts, ",") {
		count, repeat, _ := strings.Cut(strings.TrimSuffix(item, ")"), "(x")
		each, slotsErr := slots(count)
		times, timesErr := number("the number of hosts", cmp.Or(repeat, "1"), 1, spec.MaxHosts)
		if err := cmp.Or(slotsErr, timesErr); err != nil {
			return nil, fmt.Errorf("in %s, %w", countsVariable, err)
		}
		for ; times > 0 && len(rest) > 0; times-- {
			rest[0].Slots = each
			rest = rest[1:]
		}
	}
	return hosts, nil
}
