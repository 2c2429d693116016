package slurm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/hostlist"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// A holding is what srun must be told of a node, so that an agent gets all that the job has there. Only nodes with the same
// holding can share a step.
type holding struct {
	component string // its number in a heterogeneous job, or ""
	gpus      int    // is 0 if the step gets them unasked
	takesNone bool   // The agent has no ranks, so it leaves the GPUs to other steps.
}

// An allocation has the holding of each node of the job, by its name.
type allocation map[string]holding

// readAllocation returns an empty one outside a job, where srun makes its own.
func readAllocation(env spec.Env) allocation {
	components, _ := hostlist.SlurmComponents(env) // Without them, srun's reason has to do.
	a := allocation{}
	for number, component := range components {
		for _, host := range component {
			a[host.Name] = holding{}
			if len(components) > 1 {
				a[host.Name] = holding{component: strconv.Itoa(number)}
			}
		}
	}
	return a
}

// mustCountGPUs reports whether a step would not get all the GPUs of its nodes unasked. Unless it is an external launcher's, it
// repeats the job's request for its own tasks and nodes, which gives all of them only if that was for each node.
func mustCountGPUs(env spec.Env) bool {
	_, advice := env.First("OMPI_MCA_plm_slurm_args") // A Slurm that has the option tells other launchers so.
	if _, components := env.First("SLURM_HET_SIZE"); components == "" && strings.Contains(advice, externalLauncher) {
		return false
	}
	return slices.ContainsFunc(env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		name = plainName(name)
		return slices.Contains([]string{"SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET", "SLURM_NTASKS_PER_GPU"}, name) ||
			(name == "SLURM_TRES_PER_TASK" && strings.Contains(value, "gpu"))
	})
}

// countGPUs asks scontrol, since no variable says how many GPUs the job has on each node.
func (a allocation) countGPUs(ctx context.Context, env spec.Env, supervisor *sys.Supervisor) error {
	var ids []string
	for _, entry := range env {
		if name, id, _ := strings.Cut(entry, "="); name == "SLURM_JOB_ID" || strings.HasPrefix(name, "SLURM_JOB_ID"+spec.ComponentSuffix) {
			ids = append(ids, id)
		}
	}
	leader, _ := env.Lookup("SLURM_JOB_ID") // For it, scontrol shows all components.
	var output, complaints bytes.Buffer
	command := exec.CommandContext(ctx, "scontrol", "--details", "--oneliner", "show", "job", leader)
	command.Stdout, command.Stderr = &output, &complaints
	wait, err := supervisor.Start(command)
	if err == nil {
		err = wait()
	}
	if err != nil {
		complaint, _, _ := strings.Cut(complaints.String(), "\n")
		return fmt.Errorf("scontrol cannot tell which GPUs the job has: %s", cmp.Or(complaint, err.Error()))
	}
	a.noteGPUs(output.String(), ids)
	return nil
}

// noteGPUs reads scontrol's lines about these jobs. It may show others too, such as the other tasks of an array.
func (a allocation) noteGPUs(jobs string, ids []string) {
	nodeDetails := regexp.MustCompile(`\sNodes=(\S+) CPU_IDs=\S* Mem=\S* GRES=(\S*)`)
	gpuCount := regexp.MustCompile(`(?:^|,)gpu(?::[^:(,]+)?:(\d+)\(`) // as in gpu:2(IDX:0-1) or gpu:a100:2(IDX:0,3)
	for job := range strings.Lines(jobs) {
		if !slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(job, "JobId="+id+" ") }) {
			continue
		}
		for _, details := range nodeDetails.FindAllStringSubmatch(job, -1) {
			gpus := 0
			for _, ofOneType := range gpuCount.FindAllStringSubmatch(details[2], -1) {
				count, _ := strconv.Atoi(ofOneType[1]) // They are digits.
				gpus += count
			}
			hosts, _ := hostlist.Parse(details[1]) // Slurm has written it.
			for _, host := range hosts {
				a[host.Name] = holding{component: a[host.Name].component, gpus: gpus}
			}
		}
	}
}

// A party is nodes that share a step.
type party struct {
	holding
	nodes  []awaitedNode
	poorer []string // the nodes of its component that have fewer GPUs
}

func (p party) options() []string {
	names := make([]string, len(p.nodes))
	for i, node := range p.nodes {
		names[i] = node.name
	}
	count := strconv.Itoa(len(names))
	options := []string{"-N", count, "-n", count, "--nodelist=" + spec.HostPattern(names)}
	if p.component != "" {
		options = append(options, "--het-group="+p.component)
	}
	switch {
	case p.takesNone:
		options = append(options, "--gres=none")
	case p.gpus > 0:
		options = append(options, "--gpus-per-node="+strconv.Itoa(p.gpus))
	}
	if len(p.poorer) > 0 { // 22.05 would refuse the step for them, though it is not to run there.
		options = append(options, "--exclude="+spec.HostPattern(p.poorer))
	}
	return options
}

func (a allocation) newParty(held holding) party {
	p := party{holding: held}
	for name, other := range a {
		if other.component == held.component && other.gpus < held.gpus {
			p.poorer = append(p.poorer, name)
		}
	}
	slices.Sort(p.poorer)
	return p
}

// divide keeps the order of the nodes, within each party and among the parties' first ones.
func (a allocation) divide(nodes []awaitedNode) (parties []party) {
	for _, node := range nodes {
		at := slices.IndexFunc(parties, func(p party) bool { return p.holding == a[node.name] })
		if at < 0 {
			at, parties = len(parties), append(parties, a.newParty(a[node.name]))
		}
		parties[at].nodes = append(parties[at].nodes, node)
	}
	return parties
}
