package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

const maxGPUs = 1024

// placementOptions are the rows about devices, threads and memory.
func placementOptions() []option {
	return []option{
		{names: "gpus-per-proc g", values: "N", help: "give each rank N of the visible GPUs",
			detail: "It sets CUDA_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES, ROCR_VISIBLE_DEVICES or ZE_AFFINITY_MASK, " +
				"and starts over when the GPUs run out. 0 hides them all. AUTO, the default, leaves them as they are.",
			apply: setGPUsPerRank},
		{names: "threads", values: "N", help: "set each rank's OMP_NUM_THREADS to N, or with auto to its share of the CPUs",
			detail: "That is the number of its OpenMP threads. It replaces an inherited value, but not one from -genv, -env or -x. Without it the variable is left alone.",
			apply:  setThreads},
		{names: "torch", help: "set the variables that PyTorch's torchrun sets; implies -fail-fast",
			detail: "Among them are RANK, LOCAL_RANK, NODE_RANK, WORLD_SIZE, MASTER_ADDR and a free MASTER_PORT. " +
				"-genv overrides the last two. Unbound ranks that share a host get -threads auto, unless OMP_NUM_THREADS is set.",
			apply: on(func(p *parser) { p.Job.Node.Placement.Torch, p.Job.FailFast = true, true })},
		{names: "report-bindings", variables: "HYDRA_TOPO_DEBUG", help: "print each rank's CPUs on stderr",
			apply: on(func(p *parser) { p.Job.Node.Placement.ReportBindings = true })},
		{names: "display-map print-rank-map display-devel-map display-diffable-map", help: "print on stderr what -dry-run would, and run the job",
			apply: on(func(p *parser) { p.Job.Node.Placement.ShowMap = true })},
		{names: "membind mem-bind", values: "POLICY", variables: "HYDRA_MEMBIND", help: "none or firsttouch, which is what Linux does anyway",
			apply: func(_ *parser, v []string) error {
				if !strings.EqualFold(v[0], "none") && !strings.EqualFold(v[0], "firsttouch") {
					return errors.New("not supported; for a policy other than none and firsttouch, run the program under numactl")
				}
				return nil
			}},
	}
}

func setThreads(p *parser, v []string) error {
	how, value := &p.Job.Node.Placement, v[0]
	switch count, err := number(value, spec.MaxCPUs); {
	case strings.EqualFold(value, "auto"):
		how.Threads = spec.AutoThreads
	case err == nil:
		how.Threads = count
	default:
		return fmt.Errorf("not auto or a whole number from 1 to %d", spec.MaxCPUs)
	}
	return nil
}

func setGPUsPerRank(p *parser, v []string) error {
	how, value := &p.Job.Node.Placement, v[0]
	switch count, err := number(value, maxGPUs); {
	case strings.EqualFold(value, "auto"):
		how.GPUs = nil
	case err == nil || value == "0":
		how.GPUs = &count
	default:
		return fmt.Errorf("not AUTO or a whole number from 0 to %d", maxGPUs)
	}
	return nil
}

// dropInheritedRendezvous keeps -torch from sending the ranks to where another job meets.
func (p *parser) dropInheritedRendezvous() {
	p.Job.Apps = spec.WithEnvs(p.Job.Apps, func(app spec.App) spec.Env {
		return app.Env.Without(func(name string) bool {
			if name != "MASTER_ADDR" && name != "MASTER_PORT" {
				return false
			}
			value, _ := app.Env.Lookup(name)
			_, isGiven := p.everyone.variables.Lookup(name)
			return !isGiven && slices.Contains(p.env, name+"="+value)
		})
	})
}
