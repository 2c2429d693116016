package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/muster/muster/internal/hostlist"
	"github.com/muster/muster/internal/mapping"
	"github.com/muster/muster/internal/spec"
)

// hostState is what the options have said about hosts.
type hostState struct {
	unlisted        bool // Neither the user nor a scheduler has named a host.
	defaultFile     *setting
	rankFile        string
	bindings        hostBindings
	allocated       []spec.Host // by the scheduler, even if the user has chosen others
	disregarded     []string    // These schedulers' allocations give no hosts.
	bareSlots       int         // bareSlots is what a name with no slots gets in a host file, unless it is 0.
	slotPart        spec.Part   // Such a name gets a slot for each of these, unless it is "".
	keepsToSlots    bool
	showsSlots      bool
	scheduler       string // scheduler is the value of -rmk.
	skipOwn         *setting
	rankMap         *setting
	universeIsSlots bool
}

func hostOptions() []option {
	return []option{
		{names: "hosts host H hostlist machine machines machinelist hosts-group", values: "HOST[:SLOTS],...", firstForAll: true,
			variables: "I_MPI_HYDRA_HOSTS_GROUP",
			help:      "run on these hosts, such as a:4,b or node[01-16]:8",
			apply:     func(p *parser, _ []string) error { return p.scope.hosts.addList(p.current) },
			detail: "A host has 1 slot by default. Ranks fill the slots in order, and then start over. USER@HOST gives a login name. " +
				"-H and -host add to an earlier one, and choose among the hosts of a file."},
		{names: "hostfile f machinefile", values: "FILE", firstForAll: true, help: "read the hosts from FILE, in Hydra's, Open MPI's or PBS's form",
			detail:    "The name HYDRA_USE_LOCALHOST means this host.",
			variables: "HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE", apply: on(func(p *parser) { p.scope.hosts.addFile(p.current) })},
		{names: "ppn perhost npernode grr", values: "N", variables: "I_MPI_PERHOST", help: "give each host N slots",
			detail: "A program with no -n gets a rank for each slot.", apply: setPerHost},
		{names: "N", values: "N", firstForAll: true, help: "-ppn, but on several hosts only with -n, or for Open MPI",
			detail: "Alone it is the number of all ranks to Hydra, and of those on each host to Open MPI.", apply: setPerHost},
		{names: "rr", help: "the same as -ppn 1", apply: on(func(p *parser) { p.scope.perHost, p.scope.unclear = 1, nil })},
		{names: "rankmap", values: "MAP", help: "give each rank's host by its place in the list, such as 1,1,0",
			detail: "(FIRST,HOSTS,RANKS) puts RANKS ranks on each of HOSTS hosts from FIRST on. The map starts over when ranks remain.",
			apply:  on(func(p *parser) { p.hosts.rankMap = new(p.current) })},
		{names: "skip-launch-node nolocal", help: "leave this host out of the list",
			apply: on(func(p *parser) { p.hosts.skipOwn = new(p.current) })},
		{names: "rmk", values: "NAME", choices: "slurm lsf sge pbs user", variables: "HYDRA_RMK I_MPI_HYDRA_RMK", help: "whose allocation gives the hosts: slurm, lsf, sge, pbs or user",
			detail: "The default is the first of them that the environment shows. user disregards the hosts of an allocation.",
			apply:  setScheduler},
	}
}

func setPerHost(p *parser, v []string) (err error) {
	p.scope.unclear = nil
	if p.current.names == "N" {
		p.scope.unclear = new(p.current)
	}
	if v[0] == "all" || v[0] == "allcores" { // These are Intel MPI's words for a slot on each CPU.
		p.scope.perHost = runtime.NumCPU()
		return nil
	}
	p.scope.perHost, err = number(v[0], spec.MaxRanks)
	return err
}

func setScheduler(p *parser, v []string) error {
	name := strings.ToLower(v[0])
	isNamed := func(s hostlist.Scheduler) bool { return s.Name == name }
	p.hosts.scheduler = name
	if name != "user" && !slices.ContainsFunc(hostlist.Schedulers(), isNamed) {
		return errors.New("not supported; slurm, lsf, sge, pbs and user are")
	}
	return nil
}

// finishHosts settles which hosts the job and its programs have.
func (p *parser) finishHosts() error {
	if err := p.readHostChoices(); err != nil {
		return err
	}
	if err := p.readAllocation(); err != nil {
		return err
	}
	if err := p.joinPool(); err != nil {
		return err
	}
	if len(p.Job.Hosts) == 0 {
		p.Job.Hosts, p.hosts.unlisted = p.view.onlyThisHost(), true
	}
	if p.hosts.skipOwn == nil && !p.request.Mapping.SkipsOwnHost {
		return nil
	}
	for list := range p.view.lists {
		*list = slices.DeleteFunc(*list, p.view.isThisHost)
		if len(*list) == 0 {
			return fmt.Errorf("%s: no other host is listed", cmp.Or(p.hosts.skipOwn, &setting{spelling: "NOLOCAL"}))
		}
	}
	return nil
}

func (p *parser) isSequential() bool { return p.request.Mapping.Kind == mapping.BySequence }

// readHostChoices gives the job and each program the hosts that options have named for them.
func (p *parser) readHostChoices() (err error) {
	switch how, common := p.request.Mapping, &p.everyone.hosts; {
	case how.Kind == mapping.ByRankFile:
		p.hosts.rankFile = how.File
	case how.File != "":
		*common = hostChoice{file: &setting{spelling: "-map-by seq", given: []string{how.File}}}
	case !common.isMade():
		common.file = p.hosts.defaultFile
	}
	p.Job.Hosts, err = p.readHostChoice(&p.everyone.hosts)
	for i := 0; err == nil && i < len(p.scopes); i++ {
		p.Job.Apps[i].Hosts, err = p.readHostChoice(&p.scopes[i].hosts)
	}
	return err
}

func (p *parser) readHostChoice(choice *hostChoice) ([]spec.Host, error) {
	hosts, err := choice.hosts(hostlist.File{Binding: p.hosts.bindings.read, BareSlots: p.hosts.bareSlots, IsSequence: p.isSequential()})
	if err == nil && len(hosts) == 0 && choice.file != nil && choice.file.lastValue() != "HYDRA_USE_LOCALHOST" {
		p.warn(brief(choice.file.lastValue()) + " lists no host, so the job runs on this one")
	}
	return hosts, err
}

// readAllocation notes the scheduler even if the user has chosen hosts, since it is still the way to reach them.
func (p *parser) readAllocation() (err error) {
	wanted, isChosen := p.hosts.scheduler, p.everyone.hosts.isMade()
	for _, s := range hostlist.Schedulers() {
		lacks := s.Lacks(p.env)
		if lacks != "" && s.Name == wanted && !isChosen {
			return fmt.Errorf("-rmk %s: there is no allocation: %s is not set", wanted, lacks)
		}
		if lacks != "" || !slices.Contains([]string{"", "user", s.Name}, wanted) {
			continue
		}
		p.Job.Node.Scheduler = s.Name
		p.Job.Cluster.Launcher = cmp.Or(p.Job.Cluster.Launcher, s.Launcher)
		p.Job.Cluster.Alias, _ = p.env.Lookup("SLURMD_NODENAME") // In a container, the host's own name differs from Slurm's.
		p.Job.Cluster.GPUs, err = s.GPUs(p.env)
		if err != nil || wanted == "user" || slices.Contains(p.hosts.disregarded, s.Name) {
			return err
		}
		p.hosts.allocated, err = s.Hosts(p.env)
		for _, host := range p.hosts.allocated {
			if strings.HasPrefix(host.Name, p.view.own+".") { // A scheduler may add the domain.
				p.Job.Cluster.Alias = host.Name
			}
		}
		if isChosen {
			return nil // The allocation only says how many slots bare names have, so the job can do without.
		}
		p.Job.Hosts = slices.Clone(p.hosts.allocated)
		return err
	}
	return nil
}
