package forked

import (
	"cmp"
	"os"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/tuning"
)

// A preparation is all the looking at files that a launch needs. It shares nothing with the loop while it runs.
type preparation struct {
	launch  msg.Launch
	options spec.Node
	system  sys.System

	programs []*node.Program
	seats    []place.Seat
	crowded  bool
	err      error
}

// run blocks.
func (p *preparation) run() {
	p.err = prepareCheckpoints(p.options.CheckpointDir, p.launch)
	if p.err == nil {
		p.err = p.findSeats()
	}
	if p.err == nil {
		p.err = p.findPrograms()
	}
}

func (p *preparation) findSeats() (err error) {
	p.seats, err = place.Seats(p.system, p.options.Placement, p.launch, os.Environ())
	if err != nil {
		return &program.Refusal{Status: msg.StatusUsage, Text: err.Error()}
	}
	p.crowded = IsCrowded(p.options, p.launch, p.system)
	return nil
}

// IsCrowded reports whether ranks outnumber the CPUs of this host once a launch has started. It blocks.
func IsCrowded(options spec.Node, launch msg.Launch, system sys.System) bool {
	if options.Crowded != nil {
		return *options.Crowded
	}
	ranks := launch.Neighbors
	if launch.Lease != nil { // The pool's other jobs may fill the host's slots.
		ranks = max(ranks, launch.Lease.HostSlots)
	}
	return ranks > 1 && ranks > system.CPUs()
}

func (p *preparation) findPrograms() error {
	tuner := tuning.New(p.system.FS, p.crowded)
	numbers := spec.AppNumbers(p.launch.Apps, p.launch.Ranks)
	var foundEnvs, envs spec.EnvSharer
	for local, number := range numbers {
		if local > 0 && number == numbers[local-1] {
			continue
		}
		app := p.launch.Apps[number]
		app.PMIx = cmp.Or(app.PMIx, p.options.PMIx)
		whole := app.Whole()
		found, err := program.Find(whole)
		if err != nil {
			return err
		}
		if found.Profile.Use != spec.NoMPI && p.options.RestartsRanks {
			text := "-restart rank cannot be used for " + app.Args[0] + ": it links MPI, and no MPI library lets a rank rejoin"
			return &program.Refusal{Status: msg.StatusUsage, Text: text}
		}
		env := programEnv(p.options, p.launch, app, found, p.seats[local])
		if !p.options.NoTuning {
			env = tuning.Apply(env, tuner.Settings(whole, found))
		}
		found.Env = foundEnvs.Share(found.Env.Whole())
		p.programs = append(p.programs, &node.Program{Number: number, App: app, Found: found, Env: envs.Share(env)})
	}
	return nil
}
