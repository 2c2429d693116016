package pmix

import (
	"cmp"

	"github.com/muster/muster/internal/host"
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

// Settle is for when one of the processes below root has connected. It returns "" if there is no libpmix, and may block.
func (c LibraryChoice) Settle(root int) string {
	if c.certain != "" {
		return c.certain
	}
	for _, process := range host.ReadFamily(nil).Take(root) {
		if loaded := LoadedBy(process.PID); loaded.SpeaksPMIx() {
			c.guessed = cmp.Or(loaded.Library(), c.guessed)
			break
		}
	}
	if c.guessed != "" {
		return c.guessed
	}
	return Library(c.env)
}
