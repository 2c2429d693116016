// Package tuning chooses the variables that suit an MPI library to its host: those that keep it from spinning where ranks
// outnumber CPUs, and those that spare it the search for hardware that is not there. table.go has them all.
//
// A setting only leaves out what the library would have found useless on this host by itself, so hosts that decide
// differently still agree on a transport. It gives way to whatever a user or a site has chosen, and to any doubt.
//
// The package reads files, so it is not for an event loop. It starts nothing and writes nothing.
package tuning

import (
	"io/fs"
	"sync"

	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

// A Setting is a variable for the ranks of a program.
type Setting struct {
	Name, Value string
	Reason      string
}

// A Tuner chooses the settings for the programs of one launch on one host.
type Tuner struct {
	root      fs.FS
	isCrowded bool
	isPlain   func() bool // It looks at the host only once a program is known to use MPI.
}

// New returns a tuner for the host that has that file tree.
func New(root fs.FS, isCrowded bool) *Tuner {
	return &Tuner{root: root, isCrowded: isCrowded, isPlain: sync.OnceValue(func() bool { return IsPlain(root) })}
}

// Settings returns those for an app, whose program has been found.
func (t *Tuner) Settings(app spec.App, found program.Program) []Setting {
	var settings []Setting
	if t.isCrowded {
		mayRunOpenMPI := app.PMIx == spec.Always || (app.PMIx == spec.IfNeeded && !found.Profile.OnlyPMI)
		settings = againstSpinning(found.Env.Whole(), mayRunOpenMPI)
	}
	return append(settings, t.againstSearching(program.InstallationOf(app, found), found.Dir)...)
}

// againstSpinning does not ask which library a program uses: behind a wrapper there may be any.
func againstSpinning(env spec.Env, mayRunOpenMPI bool) (settings []Setting) {
	for _, r := range table {
		_, isSet := env.Lookup(r.name)
		if r.host == crowded && !isSet && (r.library != openMPI || mayRunOpenMPI) {
			settings = append(settings, Setting{r.name, r.value, r.reason})
		}
	}
	return settings
}

func (t *Tuner) againstSearching(mpi program.Installation, dir string) (settings []Setting) {
	if (!mpi.IsOpenMPI && mpi.UCX == nil) || !t.isPlain() {
		return nil
	}
	chosen := map[library]*choices{ucx: ucxChoices(t.root, mpi, dir), openMPI: openMPIChoices(t.root, mpi, dir)}
	for _, r := range table {
		if c := chosen[r.library]; r.host == plain && c != nil {
			if value := c.valueFor(r); value != "" {
				settings = append(settings, Setting{r.name, value, r.reason})
			}
		}
	}
	return settings
}

// Apply returns env with the settings, which a job that one of the ranks starts will leave out.
func Apply(env spec.Env, settings []Setting) spec.Env {
	for _, s := range settings {
		env = env.WithSupplied(s.Name, s.Value)
	}
	return env
}
