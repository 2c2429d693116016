package program

import (
	"cmp"

	"github.com/muster/muster/internal/spec"
)

// A LibpmixChoice picks the libpmix that a node's helper loads. The best is the ranks' own, since an older one serves less
// of Open MPI 5. The zero value has considered no program, and a copy may go to another goroutine.
type LibpmixChoice struct {
	certain string // The user has named this one, or a program links it.
	guessed string
	first   spec.App // This has the folder and the environment of the first program.
}

// Consider takes note of a program that is offered PMIx.
func (c *LibpmixChoice) Consider(p Program) {
	if c.first.Dir == "" {
		c.first = spec.App{Dir: p.Dir, Env: p.Env.Whole()}
	}
	c.certain = cmp.Or(c.certain, namedLibpmix(p.Env.Whole()))
	if p.Profile.Need >= OnLibpmix && p.Profile.Use == spec.MPILinked {
		c.certain = cmp.Or(c.certain, p.Profile.Libpmix)
	}
	c.guessed = cmp.Or(c.guessed, p.Profile.Libpmix)
}

// Settle makes the choice, once a rank has connected. It returns "" if there is no libpmix, and may block.
func (c LibpmixChoice) Settle(client Loaded) string {
	if library := cmp.Or(c.certain, client.visibleLibpmix(), c.guessed); library != "" {
		return library
	}
	return anyLibpmix(c.first)
}

// namedLibpmix returns the libpmix that the user has named, or "".
func namedLibpmix(env spec.Env) string {
	named, _ := env.Lookup("MUSTER_LIBPMIX")
	return named
}

// libpmixIn returns the libpmix that the user has named, or else the first in the folders, or "".
func libpmixIn(folders []string, env spec.Env) string {
	return cmp.Or(namedLibpmix(env), findLibrary(LibpmixName, folders))
}

// anyLibpmix returns the libpmix for an app of whose program nothing is known, or "".
func anyLibpmix(app spec.App) string {
	l := newLinker(app)
	l.preferFolderOf(installedOpenMPI(nil, app, l.folders))
	return libpmixIn(l.folders, app.Env)
}
