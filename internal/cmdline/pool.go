package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

const poolOption = "pool"

// poolState is what concerns a pool, or a job in one.
type poolState struct {
	find     func(address string) (*spec.Pool, error) // is [Outside.FindPool]
	outer    *spec.Pool                               // that the command runs in; nil for none
	isOpen   bool                                     // The job names no hosts, and so has all of that pool's to choose from.
	poolOnly *setting                                 // the first that was typed, and has an effect only on a pool of its own
}

func poolOptions() []option {
	return []option{
		{names: poolOption, help: "run PROGRAM once, and share the hosts among the jobs that it starts",
			detail: "PROGRAM is a script or a tool that runs many jobs, as for a sweep or a test suite. " +
				"Each mpiexec below it waits for free slots, and then runs as usual. The slots are those of the host list or the allocation, " +
				"or else this host's CPUs. The pool takes the options about hosts and variables, -timeout, -grace, -keep-daemons and -summary.",
			apply: on(func(p *parser) { p.IsPool = true })},
	}
}

// A poolsUse says what a pool does with an option.
type poolsUse int

const (
	leavesToJobs poolsUse = iota
	takesIfTyped          // As a default it is meant for each job, which reads it too.
	takesAlways
	givesToCommand // likewise, if it is typed
)

func poolsUseOf(o *option) poolsUse {
	isIn := func(options []option) bool {
		return slices.ContainsFunc(options, func(other option) bool { return other.names == o.names })
	}
	name, _, _ := strings.Cut(o.names, " ")
	switch {
	case o.apply == nil, isIn(environmentOptions()), slices.Contains([]string{poolOption, "wdir", "path", "mca"}, name):
		return givesToCommand
	case slices.Contains(strings.Fields("timeout grace keep-daemons summary dry-run verbose ppn N rr report-pid"), name):
		return takesIfTyped
	case name == "rankmap":
		return leavesToJobs
	case name == "", name == "secret-file", name == "default-hostfile", isIn(hostOptions()), isIn(launcherOptions()): // The first is an MCA key.
		return takesAlways
	}
	return leavesToJobs
}

// keepSettings drops the defaults that are meant for the jobs of a pool, and refuses such options. It does nothing
// for a command that is no pool.
func (state *poolState) keepSettings(r *reader) (err error) {
	at := slices.IndexFunc(r.defaults, func(s setting) bool { return s.names == poolOption })
	switch {
	case at < 0:
		return nil
	case !r.defaults[at].isTyped():
		return fmt.Errorf("%s: it is for the command line only, since each job of the pool reads the same defaults", r.defaults[at])
	case len(r.programs) > 1:
		return errors.New("-pool runs one command; quote a lone colon among its arguments, as in sh -c '...'")
	case len(r.programs[0].args) == 0:
		return errors.New("-pool needs a command to run, such as a script that calls mpiexec")
	}
	isDropped := func(s setting) bool {
		use := poolsUseOf(s.option)
		switch {
		case !s.isTyped():
			return use != takesAlways
		case use == leavesToJobs && err == nil:
			err = fmt.Errorf("%s is for a job, and not for -pool; give it to each mpiexec in the pool, or put it in MUSTER_OPTIONS", s)
		case use != givesToCommand && state.poolOnly == nil:
			state.poolOnly = &s
		}
		return false
	}
	r.defaults, r.programs[0].settings = slices.DeleteFunc(r.defaults, isDropped), slices.DeleteFunc(r.programs[0].settings, isDropped)
	return err
}

// joinPool takes the hosts of the pool that the command runs in, as it would those of an allocation.
func (p *parser) joinPool() (err error) {
	address, _ := p.env.Lookup(spec.PoolVariable)
	if address == "" || p.pool.find == nil || (p.IsPool && p.everyone.hosts.isTyped()) {
		return nil
	}
	outer, err := p.pool.find(address)
	switch {
	case err != nil && p.IsPool: // It has no need of that one.
		return nil
	case outer == nil:
		return err
	case p.IsPool && p.pool.poolOnly != nil:
		return fmt.Errorf("%s: a pool within a pool uses the outer one, unless it names hosts of its own", p.pool.poolOnly)
	}
	p.pool.outer, p.IsWithinPool = outer, p.IsPool
	p.hosts.allocated, p.Job.Cluster.Alias = outer.Hosts, outer.Cluster.Alias
	switch choice := &p.everyone.hosts; {
	case p.Job.Node.Singleton != nil, p.Job.Cliques > 1 && !choice.isMade():
		p.Job.Hosts = nil
	case !choice.isMade(), !choice.isTyped() && p.view.covers(p.Job.Hosts, outer.Hosts): // The pool has read the same default.
		*choice = hostChoice{}
		p.Job.Hosts, p.pool.isOpen = slices.Clone(outer.Hosts), true
	}
	return nil
}

// finishPoolsLauncher has a job reach its hosts as its pool does. Only -launcher fork stands, since it reaches none.
func (p *parser) finishPoolsLauncher() error {
	if p.pool.outer == nil {
		return nil
	}
	own, cluster := p.Job.Cluster, p.pool.outer.Cluster
	if own.Wrapper != nil && !slices.Equal(own.Wrapper, cluster.Wrapper) {
		return errors.New("the agents of a pool run already, so a wrapper for them is an option for mpiexec -pool")
	}
	cluster.IsInPool, cluster.Fanout, cluster.NameServer = true, 0, own.NameServer
	if own.NameServer != "" {
		cluster.SecretFile = own.SecretFile
	}
	if own.Interface != "" {
		cluster.Interface = own.Interface
	}
	if own.Launcher == "fork" && cluster.Launcher != "fork" {
		cluster.Launcher, cluster.LocalStep = own.Launcher, spec.NoLocalStep
		if p.pool.isOpen {
			p.Job.Hosts, p.pool.isOpen, p.hosts.unlisted = p.view.onlyThisHost(), false, true
		}
	}
	p.Job.Cluster = cluster
	return nil
}

// finishPool gives a pool its slots, and leaves it to a job's pool where to put the programs that name no hosts.
func (p *parser) finishPool() error {
	job := &p.Job
	if p.IsPool {
		if p.hosts.unlisted {
			job.Hosts[0].Slots = sys.This().CPUs()
		}
		if len(p.hosts.bindings.byValue) > 0 {
			return errors.New("the host file of a pool cannot have binding=; give each job -bind-to")
		}
		return nil
	}
	if !p.pool.isOpen || p.hosts.rankFile != "" || p.hosts.rankMap != nil {
		return nil
	}
	common := spec.OpenPart{PerHost: p.everyone.perHost}
	for i, own := range p.scopes {
		app := &job.Apps[i]
		switch {
		case app.Hosts != nil:
			continue
		case own.perHost > 0:
			job.OpenParts = append(job.OpenParts, spec.OpenPart{Apps: []int{i}, PerHost: own.perHost})
		default:
			common.Apps, own.perHost = append(common.Apps, i), common.PerHost
		}
		if app.Ranks == 0 {
			app.Ranks = max(1, own.perHost)
		}
	}
	if common.Apps != nil {
		job.OpenParts = slices.Insert(job.OpenParts, 0, common)
	}
	return nil
}
