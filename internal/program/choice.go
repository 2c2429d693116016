package program

import (
	"cmp"

	"github.com/muster/muster/internal/spec"
)

// A LibpmixChoice picks the libpmix that a node's helper loads. The best is the ranks' own, since an older one serves less
// of Open MPI 5. The zero value has considered no program.
type LibpmixChoice struct {
	certain string // the user has named it, or a program links it
	guessed string
	first   *spec.App // the folder and environment of the first program
}

// Consider takes note of a program that is offered PMIx.
func (c *LibpmixChoice) Consider(p Program) {
	if c.first == nil {
		c.first = &spec.App{Dir: p.Dir, Env: p.Env}
	}
	c.certain = cmp.Or(c.certain, chosenLibpmix(p.Env))
	if p.Profile.Need >= OnLibpmix && p.Profile.Use == spec.MPILinked {
		c.certain = cmp.Or(c.certain, p.Profile.Libpmix)
	}
	c.guessed = cmp.Or(c.guessed, p.Profile.Libpmix)
}

// Settle is for when a rank has connected. It returns "" if there is no libpmix, and may block.
func (c LibpmixChoice) Settle(client Loaded) string {
	if library := cmp.Or(c.certain, client.visibleLibpmix(), c.guessed); library != "" {
		return library
	}
	return anyLibpmix(*cmp.Or(c.first, &spec.App{}))
}
