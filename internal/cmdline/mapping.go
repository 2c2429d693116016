package cmdline

import (
	"github.com/muster/muster/internal/spec"
)

const usualParts = "hwthread core l2cache l3cache numa socket"

// mappingOptions are the rows about CPUs. Package mapping reads their values.
func mappingOptions() []option {
	return []option{
		{names: "bind-to binding bindto", values: "PART", variables: "HYDRA_BINDING", help: "bind each rank to a core, socket, numa, hwthread or cache",
			choices: usualParts + " none",
			detail: "PART is hwthread, core, l1cache to l5cache, numa, socket or machine, and PART:N gives each rank N of them. " +
				"rr gives each one CPU, by number. user:0+2,1 lists each rank's CPUs, and cpu-list:ordered takes them from -cpu-list. The default is none. " +
				"Ranks stay inside the affinity mask of mpiexec, and start over when they outnumber the places.",
			apply: func(p *parser, v []string) error { return p.request.BindTo(v[0]) }},
		{names: "map-by mapby", values: "PART", variables: "HYDRA_MAPPING", help: "deal the ranks in turn over sockets or other parts",
			choices: usualParts + " node slot",
			detail: "PART is as for -bind-to, and ranks are bound to it unless -bind-to says otherwise. node deals them over the hosts, and slot keeps the default order. " +
				"PART:PE=N gives each rank N cores. ppr:N:PART puts N ranks in a row on each, and sets the default for -n. " +
				"pe-list=LIST is -cpu-list, seq gives a rank to each line of a host file, and rankfile:FILE=NAME is -rankfile.",
			apply: func(p *parser, v []string) error { return p.request.MapBy(v[0]) }},
		{names: "rank-by rankby", values: "ORDER", choices: "slot node fill span core socket", help: "number the ranks in this order, once they are placed",
			detail: "slot numbers one host's ranks before the next's, and node goes round the hosts. fill numbers those of one part of -map-by before the next's. " +
				"A PART goes round those parts on each host, and span or PART:span round those of all hosts.",
			apply: func(p *parser, v []string) error { return p.request.RankBy(v[0]) }},
		{names: "rankfile rf", values: "FILE", help: "read each rank's host and cores from FILE",
			detail: "Its lines have the form rank 0=node1 slot=0-3, as for Open MPI.",
			apply:  on(func(p *parser) { p.hosts.rankFile = p.current.lastValue() })},
		{names: "cpu-set", values: "LIST", help: "keep all ranks on these CPUs, such as 0-3,8",
			detail: "CPUs have the numbers that Linux and taskset give them. Any binding is within the list.",
			apply: func(p *parser, v []string) (err error) {
				p.request.CPUSet, err = spec.ParseCPUs(v[0])
				return err
			}},
		{names: "cpu-list", values: "LIST", help: "keep all ranks on these cores, by Open MPI's numbers",
			detail: "Cores count from 0 among those that the job may use, one socket's before the next's.",
			apply:  func(p *parser, v []string) error { return p.request.CPUList(v[0]) }},
		{names: "use-hwthread-cpus", help: "count hardware threads where cores would be counted",
			detail: "That is in PE=N, in -cpu-list and rank files, and in the slots that an Open MPI program gets by default.",
			apply:  on(func(p *parser) { p.request.CountsThreads = true })},
		{names: "cpu-bind", values: "HOW", choices: "none depth thread core numa socket", help: "bind as HPE's launcher does",
			detail: "depth gives each rank the next -depth CPUs by number, and thread and core that many of those. " +
				"list:0-3:4-7 and mask:0xf:0xf0 give each rank's CPUs. A number is a depth, as for Intel's launcher.",
			apply: func(p *parser, v []string) error { return p.request.CPUBind(v[0]) }},
		{names: "depth d", values: "N", help: "give each rank N CPUs, as HPE's launcher does",
			detail: "With no number, -d is Open MPI's -debug-devel.",
			apply: func(p *parser, v []string) (err error) {
				if len(v) > 0 {
					p.request.Depth, err = number(v[0], spec.MaxCPUs)
				}
				return err
			}},
	}
}

// finishPlacement runs once all options are read. An app with no -n still has 0 ranks, and gets its default afterwards.
func (p *parser) finishPlacement() (err error) {
	perTask, _ := p.env.Lookup("SLURM_CPUS_PER_TASK")
	p.request.CPUsPerTask, _ = number(perTask, spec.MaxCPUs)
	intel := newIntelVariables(&p.Job, p.env)
	if err := intel.checkSupported(); err != nil {
		return err
	}
	if p.hosts.rankFile == "" {
		if err := intel.pin(&p.request, p.everyone, p.scopes); err != nil {
			return err
		}
	}
	p.Job.Node.Placement, err = p.request.Placement(p.Job.Node.Placement)
	if err != nil {
		return err
	}
	if p.Job.Node.Placement.Torch {
		p.dropInheritedRendezvous()
	}
	if err := p.hosts.bindings.settle(); err != nil {
		return err
	}
	p.Job.Dealing, err = p.request.Dealing(p.counter.countOnAnyHost)
	if err != nil || p.request.Mapping.PerPart == 0 {
		return err
	}
	parts := 1
	if part := p.request.Mapping.Part(); part != "" {
		parts, err = p.counter.countOnAnyHost(part)
	}
	p.everyone.perHost, p.everyone.unclear = p.request.Mapping.PerPart*parts, nil
	return err
}
