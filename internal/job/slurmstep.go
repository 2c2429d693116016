package job

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A slurmStep describes a group as the step that srun would have made of it. What Slurm itself says would describe the agents,
// or the batch script.
//
// The hosts stand in the order of their first ranks, since programs such as JAX look for rank 0 on the first.
type slurmStep struct {
	variables spec.Env // that all ranks have
	hosts     []string
	hostOf    map[*share]int
}

func (st *starter) describeStep(g *group) *slurmStep {
	step := &slurmStep{hostOf: map[*share]int{}}
	var counts []int
	indexes := map[string]int{}
	for _, s := range g.shares {
		name := s.node.host
		if st.plan.Hosts[s.node.index].Local && st.spec.Cluster.Launcher != "fork" {
			name = cmp.Or(st.spec.Cluster.Alias, name)
		}
		index, isKnown := indexes[name] // Cliques share a host.
		if !isKnown {
			index, indexes[name] = len(counts), len(counts)
			step.hosts, counts = append(step.hosts, name), append(counts, 0)
		}
		step.hostOf[s] = index
		counts[index] += len(s.ranks)
	}
	hosts, ranks, perHost := strconv.Itoa(len(counts)), strconv.Itoa(len(g.ranks)), spec.TaskCounts(counts)
	step.variables = spec.Env{
		"SLURM_STEP_NODELIST=" + spec.HostPattern(step.hosts),
		"SLURM_NNODES=" + hosts, "SLURM_STEP_NUM_NODES=" + hosts,
		"SLURM_NTASKS=" + ranks, "SLURM_NPROCS=" + ranks, "SLURM_STEP_NUM_TASKS=" + ranks,
		"SLURM_TASKS_PER_NODE=" + perHost, "SLURM_STEP_TASKS_PER_NODE=" + perHost,
	}
	return step
}

// addTo tells one node of the step, and of its own place in it.
func (step *slurmStep) addTo(order *msg.Launch, s *share) {
	index, isKnown := step.hostOf[s]
	if !isKnown { // Its ranks have moved here, and the step stays as the others know it.
		index = slices.Index(step.hosts, s.node.host)
	}
	if index < 0 {
		index, step.hosts = len(step.hosts), append(step.hosts, s.node.host)
	}
	order.StepEnv = step.variables
	order.HostEnv = spec.Env{"SLURM_NODEID=" + strconv.Itoa(index), "SLURMD_NODENAME=" + step.hosts[index]}
}
