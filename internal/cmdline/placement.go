package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

const (
	maxGPUs    = 1024
	usualParts = "hwthread core l2cache l3cache numa socket"
)

// placementState is what the placement options have said so far, where the meaning depends on the others.
type placementState struct {
	bindTo       string // bindTo is the value of -bind-to as it was given, or "".
	bindCounted  bool   // That value has a count, as in core:2.
	cpusPerRank  int    // cpusPerRank is the N of PE=N in -map-by.
	countThreads bool   // PE counts hardware threads, and not cores.
}

// placementOptions are the rows about CPUs, memory and devices.
func placementOptions() []option {
	return []option{
		{names: "bind-to binding", values: "PART", variables: "HYDRA_BINDING", help: "bind each rank to a core, socket, numa, hwthread or cache",
			choices: usualParts + " none",
			detail: "PART is hwthread, core, l1cache to l5cache, numa, socket or machine, and PART:N gives each rank N of them. " +
				"rr gives each one CPU, by number. user:0+2,1 lists each rank's CPUs. The default is none. " +
				"Ranks stay inside the affinity mask of mpiexec, and start over when they outnumber the places.",
			apply: func(p *parser, v []string) error { return p.bindTo(v[0]) }},
		{names: "map-by", values: "PART", variables: "HYDRA_MAPPING", help: "deal the ranks in turn over sockets or other parts",
			choices: usualParts + " node slot",
			detail: "PART is as for -bind-to, and ranks are bound to it unless -bind-to says otherwise. node deals them over the hosts, and slot keeps the default order. " +
				"PART:PE=N gives each rank N cores. ppr:N:PART puts N ranks in a row on each, and sets the default for -n.",
			apply: func(p *parser, v []string) error { return p.mapBy(v[0]) }},
		{names: "cpu-set", values: "LIST", help: "keep all ranks on these CPUs, such as 0-3,8",
			detail: "CPUs have the numbers that Linux and taskset give them. Any binding is within the list.",
			apply: func(p *parser, v []string) (err error) {
				p.Job.Node.Placement.CPUSet, err = spec.ParseCPUs(v[0])
				return err
			}},
		{names: "use-hwthread-cpus", help: "make PE=N in -map-by count hardware threads",
			apply: on(func(p *parser) { p.placement.countThreads = true })},
		{names: "gpus-per-proc g", values: "N", help: "give each rank N of the visible GPUs",
			detail: "It sets CUDA_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES, ROCR_VISIBLE_DEVICES or ZE_AFFINITY_MASK, " +
				"and starts over when the GPUs run out. 0 hides them all. AUTO, the default, leaves them as they are.",
			apply: func(p *parser, v []string) error { return p.gpusPerProc(v[0]) }},
		{names: "threads", values: "N", help: "set each rank's OMP_NUM_THREADS to N, or with auto to its share of the CPUs",
			detail: "It replaces an inherited value, but not one from -genv, -env or -x. Without it the variable is left alone.",
			apply:  func(p *parser, v []string) error { return p.threads(v[0]) }},
		{names: "torch", help: "set the variables that PyTorch's torchrun sets; implies -fail-fast",
			detail: "Among them are RANK, LOCAL_RANK, NODE_RANK, WORLD_SIZE, MASTER_ADDR and a free MASTER_PORT. " +
				"-genv overrides the last two. Unbound ranks that share a host get -threads auto, unless OMP_NUM_THREADS is set.",
			apply: on(func(p *parser) { p.Job.Node.Placement.Torch, p.Job.FailFast = true, true })},
		{names: "report-bindings", variables: "HYDRA_TOPO_DEBUG", help: "print each rank's CPUs on stderr",
			apply: on(func(p *parser) { p.Job.Node.Placement.ReportBindings = true })},
		{names: "display-map print-rank-map", help: "print on stderr what -dry-run would, and run the job",
			apply: on(func(p *parser) { p.Job.Node.Placement.ShowMap = true })},
		{names: "membind", values: "POLICY", variables: "HYDRA_MEMBIND", help: "none or firsttouch, which is what Linux does anyway",
			apply: func(_ *parser, v []string) error {
				if !strings.EqualFold(v[0], "none") && !strings.EqualFold(v[0], "firsttouch") {
					return errors.New("not supported; for a policy other than none and firsttouch, run the program under numactl")
				}
				return nil
			}},
		{names: "rank-by", values: "ORDER", help: "slot, which is the only order",
			apply: func(_ *parser, v []string) error {
				if !strings.EqualFold(v[0], "slot") {
					return errors.New("not supported; -map-by PART deals ranks in turn, and -map-by ppr:N:PART fills each part")
				}
				return nil
			}},
		{names: "rankfile", values: "FILE", refusal: "list each rank's CPUs with -bind-to user:0+1,2+3"},
		{names: "gpu-subdevs-per-proc", values: "N", refusal: "list the tiles in ZE_AFFINITY_MASK, and use -gpus-per-proc"},
	}
}

func (p *parser) threads(value string) error {
	how := &p.Job.Node.Placement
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

func (p *parser) gpusPerProc(value string) error {
	how := &p.Job.Node.Placement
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

// finishPlacement runs once all options are read. An app with no -n still has 0 ranks, and gets its default afterwards.
func (p *parser) finishPlacement() error {
	how := &p.Job.Node.Placement
	if err := p.fillParts(); err != nil {
		return err
	}
	if err := p.settleBinding(); err != nil {
		return err
	}
	if how.Torch {
		p.dropInheritedRendezvous()
	}
	if domain, _ := p.env.Lookup("I_MPI_PIN_DOMAIN"); domain != "" && !how.Binds() {
		p.Warnings = append(p.Warnings, "I_MPI_PIN_DOMAIN is passed on, but its pinning is not applied; use -bind-to or -map-by")
	}
	return nil
}

// fillParts turns ppr:N:PART into slots. Only this host's parts can be counted, so if it is one of the job's hosts, the
// others are taken to be like it.
func (p *parser) fillParts() (err error) {
	how, parts := p.Job.Node.Placement, 1
	switch {
	case how.MapFill == 0:
		return nil
	case how.Map == spec.Span{} || how.Map.Part == spec.Machine:
	case p.Job.Cluster.Launcher == "fork" || p.listsHost(p.isThisHost):
		parts, err = place.CountParts(sys.This(), how.Map.Part, how.CPUSet)
	default:
		if p.everyone.perHost == 0 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("-map-by ppr:%d:%s cannot count the parts of other hosts, "+
				"so each has the slots of its list; -ppn sets them", how.MapFill, how.Map.Part))
		}
		return nil
	}
	p.everyone.perHost, p.everyone.unclear = how.MapFill*parts, nil
	return err
}

// hostBindings returns a reader for the binding= of a host file, which is -bind-to for one host.
func (p *parser) hostBindings() func(value string) (*spec.Placement, error) {
	known := map[string]*spec.Placement{} // A file may give the same value on every line.
	return func(value string) (*spec.Placement, error) {
		if known[value] == nil {
			alone := *p
			if err := alone.bindTo(value); err != nil {
				return nil, err
			}
			if err := alone.settleBinding(); err != nil {
				return nil, err
			}
			known[value] = new(alone.Job.Node.Placement)
		}
		return known[value], nil
	}
}

// dropInheritedRendezvous keeps -torch from sending the ranks to where another job meets.
func (p *parser) dropInheritedRendezvous() {
	for i, app := range p.Job.Apps {
		p.Job.Apps[i].Env = app.Env.Without(func(name string) bool {
			if name != "MASTER_ADDR" && name != "MASTER_PORT" {
				return false
			}
			value, _ := app.Env.Lookup(name)
			_, isGiven := p.everyone.variables.Lookup(name)
			return !isGiven && slices.Contains(p.env, name+"="+value)
		})
	}
}

// settleBinding lets -map-by bind the ranks, as Open MPI's does, unless -bind-to forbids it.
func (p *parser) settleBinding() error {
	how, said := &p.Job.Node.Placement, p.placement
	isCPU := func(span spec.Span) bool {
		return span.Count == 1 && (span.Part == spec.Core || span.Part == spec.Thread)
	}
	if said.cpusPerRank == 0 && (isCPU(how.Bind) && !said.bindCounted || said.bindTo == "" && isCPU(how.Map)) {
		perTask, _ := p.env.Lookup("SLURM_CPUS_PER_TASK")
		said.cpusPerRank, _ = number(perTask, spec.MaxCPUs)
	}
	switch {
	case said.bindTo != "" && !how.Binds(): // The user has said -bind-to none.
	case said.cpusPerRank > 0:
		if how.Binds() && !isCPU(how.Bind) {
			return fmt.Errorf("-bind-to %s: PE=%d in -map-by binds to cores or hardware threads", said.bindTo, said.cpusPerRank)
		}
		part := spec.Core
		if said.countThreads || how.Map.Part == spec.Thread {
			part = spec.Thread
		}
		how.Bind = spec.Span{Part: cmp.Or(how.Bind.Part, part), Count: said.cpusPerRank}
		if isCPU(how.Map) && said.cpusPerRank > 1 { // A step of one CPU would make neighbouring ranks overlap.
			how.Map = spec.Span{}
		}
	case said.bindTo == "":
		how.Bind = how.Map
	}
	if how.Map == (spec.Span{}) {
		how.MapFill = 0
	}
	return nil
}
