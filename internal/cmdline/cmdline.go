// Package cmdline turns mpiexec's arguments and environment into a job.
//
// The grammar is that of MPICH's Hydra: options, a program and its arguments, and more of the same after each lone colon.
// One table drives the parsing and the help.
package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/spec"
)

// A Command is what the user asks for: a text to print, or else a job.
type Command struct {
	Text     string
	Job      spec.Job
	DryRun   bool // describe the job, and start nothing
	Warnings []string
}

// A parser is the state that options act on.
type parser struct {
	Command
	env       spec.Env
	app       spec.App // the one being read
	slots     int      // this host's, from -ppn or a host list; 0 if neither gives any
	placement placementState
}

// Parse reads the arguments that follow the command's name. Any error is a usage error.
func Parse(args []string, env spec.Env) (Command, error) {
	p := &parser{env: env}
	p.Job = spec.Job{Cliques: 1, Grace: 3 * time.Second, SignalGrace: 30 * time.Second}
	p.Job.Node.Stdin = spec.Ranks{List: []int{0}}
	if err := p.readEnvironment(); err != nil {
		return Command{}, err
	}
	for more := true; more; {
		var err error
		p.app = spec.App{Env: env.Without(isOuterJobVariable)}
		if args, err = p.readOptions(args); err != nil || p.Text != "" {
			return p.Command, err
		}
		end := slices.Index(args, ":")
		if more = end >= 0; more {
			p.app.Args, args = args[:end], args[end+1:]
		} else {
			p.app.Args = args
		}
		p.Job.Apps = append(p.Job.Apps, p.app)
	}
	if err := p.finishPlacement(); err != nil {
		return Command{}, err
	}
	for i := range p.Job.Apps {
		p.Job.Apps[i].Ranks = cmp.Or(p.Job.Apps[i].Ranks, p.slots, 1)
	}
	return p.Command, p.check()
}

// readOptions returns the words after the options.
func (p *parser) readOptions(words []string) (rest []string, err error) {
	for len(words) > 0 && strings.HasPrefix(words[0], "-") && p.Text == "" {
		word := words[0]
		name, value, hasValue := strings.Cut(word, "=")
		o := find(name)
		if o == nil {
			return nil, fmt.Errorf("unknown option %s; see mpiexec -help", name)
		}
		if words = words[1:]; hasValue {
			words = append([]string{value}, words...)
		}
		count := len(strings.Fields(o.values))
		switch {
		case hasValue && count == 0:
			return nil, fmt.Errorf("%s takes no value", name)
		case len(words) < count:
			return nil, fmt.Errorf("%s needs %s", name, o.values)
		}
		if o.refusal != "" {
			return nil, fmt.Errorf("%s is not supported: %s", name, o.refusal)
		}
		if o.apply != nil {
			if err := o.apply(p, words[:count]); err != nil {
				return nil, fmt.Errorf("%s %s: %w", name, strings.Join(words[:count], " "), err)
			}
		}
		words = words[count:]
	}
	return words, nil
}

func (p *parser) check() error {
	if p.Job.Node.Singleton != nil {
		if len(p.Job.Apps) > 1 || len(p.app.Args) > 0 || p.app.Ranks > 1 {
			return errors.New("-pmi_args takes no program and no number of ranks")
		}
		return nil
	}
	for _, app := range p.Job.Apps {
		if len(app.Args) == 0 {
			return errors.New("no program was given; see mpiexec -help")
		}
	}
	if size := spec.Size(p.Job.Apps); size > spec.MaxRanks {
		return fmt.Errorf("%d ranks are more than the limit of %d", size, spec.MaxRanks)
	}
	return nil
}
