// Package cmdline turns mpiexec's arguments, environment and config files into a job.
//
// The grammar is that of MPICH's Hydra: options, a program and its arguments, and more of the same after each lone colon.
// One table drives the parsing, the help and docs/options.md. All sources are read first, and their options then applied
// from the weakest to the strongest, so that the last one wins.
//
// [Parse] reads files and looks at this host, so it is called before any event loop runs. It starts nothing and prints
// nothing. pmiserv has a grammar of its own, and uses only the readers of single values, such as [Duration].
package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/muster/muster/internal/mapping"
	"github.com/muster/muster/internal/spec"
)

// A Command is what the user asks for: a text to print, a query, or else a job.
type Command struct {
	Text         string
	Query        *spec.Query
	Job          spec.Job
	IsPool       bool   // IsPool says that Job is the hosts of a pool, and its one program the command.
	IsWithinPool bool   // Such a command is to use the pool that it has been started in.
	DryRun       bool   // DryRun says to describe the job, and start nothing.
	PIDFile      string // PIDFile is to get mpiexec's pid. It is - for stdout, + for stderr, or "" for none.
	Warnings     []string
}

// A parser is the state that options act on.
type parser struct {
	Command
	table   table
	env     spec.Env // env is the caller's environment.
	current setting  // current is the setting that is being applied.
	app     spec.App // app is the program that the current setting belongs to.
	scope   *scope   // scope points to everyone, or to the scope of app.
	scopes  []scope  // scopes has the scope of each program that is finished.

	query    spec.Query
	everyone scope // everyone is the scope of the whole job.
	hosts    hostState
	streams  streamState
	launcher launcherState
	pool     poolState
	request  mapping.Request

	commonDir   string
	isInKeyFile bool

	// finish sets these.
	view    hostView
	counter partCounter
}

// A scope holds what can be said both of the whole job and of one program.
type scope struct {
	inherit   func(name string) bool // inherit says which of the caller's variables pass. It is nil if no option has said.
	variables spec.Env
	excluded  []string // These of the caller's variables do not pass, whatever inherit says.
	hosts     hostChoice
	filtered  bool     // inherit holds some variables back.
	perHost   int      // perHost is the number of slots on each host, or 0 if no option has given it.
	unclear   *setting // unclear is the -N that gave perHost, if one did. Hydra and Open MPI read it differently.
}

// Outside is what the caller of [ParseWith] does meanwhile.
type Outside struct {
	// SetTimeout is called ahead of each file that may block, with -timeout as far as it is known.
	SetTimeout func(time.Duration)
	// CountParts asks other hosts what they have. It returns 0 for one that does not say.
	CountParts func(spec.Cluster, []spec.Host, spec.Census) []int
	// FindPool takes the value of [spec.PoolVariable]. It may return nil and no error, for a job that is to run without.
	FindPool func(address string) (*spec.Pool, error)
}

// Parse reads the arguments that follow the command's name. Any error is a usage error. It asks no other host.
func Parse(args []string, env spec.Env) (Command, error) {
	return ParseWith(args, env, Outside{SetTimeout: func(time.Duration) {}})
}

// ParseWith is Parse for a job that is to run.
func ParseWith(args []string, env spec.Env, outside Outside) (Command, error) {
	r := newReader(env)
	r.setTimeout = outside.SetTimeout
	err := r.readAll(args)
	if err != nil || r.text != "" {
		return Command{Text: r.text}, err
	}
	r.tellTimeout(r.defaults)
	p := &parser{table: r.table, env: env}
	p.Job = spec.Job{Cliques: 1, Grace: spec.DefaultGrace, SignalGrace: spec.DefaultSignalGrace}
	p.Job.Cluster.HostTimeout = spec.DefaultHostTimeout
	p.Job.Node.Stdin = spec.Ranks{List: []int{0}}
	if err := p.readEnvironment(); err != nil {
		return Command{}, err
	}
	if err := p.pool.keepSettings(r); err != nil {
		return Command{}, err
	}
	if err := p.applyAll(r.defaults, r.programs); err != nil {
		return Command{}, err
	}
	if err := p.checkQuery(); err != nil || p.Query != nil {
		return Command{Query: p.Query}, err
	}
	if err := p.finish(outside); err != nil {
		return Command{}, err
	}
	return p.Command, nil
}

// finish makes a whole job of what the options have said. Each step builds on those before it.
func (p *parser) finish(outside Outside) error {
	own, err := os.Hostname()
	if err != nil {
		return err
	}
	job := &p.Job
	p.view = hostView{own, job}
	p.hosts.bindings = hostBindings{&p.request, &job.Node.Placement, map[string]*spec.Placement{}}
	p.counter = partCounter{view: p.view, request: &p.request, warn: p.warn, namedSlotPart: p.hosts.slotPart}
	if !p.DryRun {
		p.counter.ask = outside.CountParts
	}
	p.pool.find = outside.FindPool
	for _, step := range []func() error{
		p.finishHosts, p.finishLauncher, p.finishPoolsLauncher, p.finishPlacement, p.finishOpenMPIHosts, p.finishRankFile, p.finishPool, p.finishSlots,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	if err := finishRanks(job); err != nil {
		return err
	}
	if err := cmp.Or(p.streams.finish(job), finishRecovery(job), checkSecretFile(p.view)); err != nil {
		return err
	}
	if !p.IsPool {
		p.launcher.wrapPrograms(job.Apps)
	}
	return nil
}

func (p *parser) warn(line string) { p.Warnings = append(p.Warnings, line) }

// applyAll applies the options of the whole job, and then those of each program.
func (p *parser) applyAll(defaults []setting, programs []segment) error {
	var shared []setting // These settings apply to every program.
	p.scope = &p.everyone
	if err := p.heedUsersKeyFiles(programs[0].args); err != nil {
		return err
	}
	for _, s := range defaults {
		if s.perProgram {
			shared = append(shared, s)
		} else if err := p.apply(s); err != nil {
			return err
		}
	}
	usual := spec.App{Dir: p.commonDir, Env: p.everyone.environment(p.env), Filtered: p.everyone.filtered, Given: p.everyone.given()}
	var sharer spec.AppSharer
	for _, program := range programs {
		p.app, p.scope = usual, &scope{}
		p.app.Args = program.args
		for _, s := range slices.Concat(shared, program.settings) {
			if err := p.apply(s); err != nil {
				return err
			}
		}
		if p.scope.inherit != nil || p.scope.variables != nil || p.scope.excluded != nil {
			whole := p.scope.within(p.everyone)
			p.app.Env = whole.environment(p.env)
			p.app.Filtered = whole.filtered
			p.app.Given = whole.given()
		}
		p.Job.Apps = append(p.Job.Apps, sharer.Share(p.app))
		p.scopes = append(p.scopes, *p.scope)
	}
	return nil
}

func (p *parser) apply(s setting) error {
	if s.apply == nil {
		return nil
	}
	p.current = s
	if err := s.apply(p, s.given); err != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	return nil
}

func finishRanks(job *spec.Job) error {
	apps := job.Apps
	if job.Node.Singleton != nil {
		if len(apps) > 1 || len(apps[0].Args) > 0 {
			return errors.New("-pmi_args takes no program")
		}
		apps[0].Ranks = 1 // The one rank is running already, whatever the defaults say.
		return nil
	}
	if len(apps[0].Args) == 0 {
		return errNoProgram
	}
	if size := spec.Size(apps); size > spec.MaxRanks {
		return fmt.Errorf("%d ranks are more than the limit of %d", size, spec.MaxRanks)
	}
	return nil
}
