package pmix

import (
	"cmp"

	"github.com/muster/muster/internal/spec"
)

// A LibraryChoice picks the libpmix that a node's helper loads. The best is the ranks' own, since an older one serves less
// of Open MPI 5. The zero value has considered no program.
type LibraryChoice struct {
	certain string // the user has named it, or a program links it
	guessed string
	env     spec.Env // of the first program
}

// Consider takes note of a program that is offered PMIx.
func (c *LibraryChoice) Consider(env spec.Env, found Finding) {
	if c.env == nil {
		c.env = env
	}
	c.certain = cmp.Or(c.certain, ChosenLibrary(env))
	if found.Need >= OnLibpmix && !found.Wrapped {
		c.certain = cmp.Or(c.certain, found.Library)
	}
	c.guessed = cmp.Or(c.guessed, found.Library)
}

// Settle is for when a rank has connected. It returns "" if there is no libpmix, and may block.
func (c LibraryChoice) Settle(client Loaded) string {
	if library := cmp.Or(c.certain, client.Library(), c.guessed); library != "" {
		return library
	}
	return Library(c.env)
}
