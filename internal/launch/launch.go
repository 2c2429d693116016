// Package launch says what a launcher is, and holds what launchers share. A launcher starts agents on other hosts, and
// returns a link to each. There is one in each folder below this: ssh, slurm and daemon.
//
// An agent is Muster's own binary, run with [AgentFlag]. It speaks a link, and runs a node for whoever is at the other
// end. Nothing of a job passes through a command line or a shell: it all follows on the link. So a launcher knows
// nothing of jobs or ranks.
package launch

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/spec"
)

// AgentFlag as the first argument makes either of Muster's commands an agent.
const AgentFlag = "--muster-agent"

// A Launcher is one way to start agents. Its methods block, and any goroutine may call them.
type Launcher interface {
	// Start starts an agent on each host, and calls done once for each, perhaps from other goroutines and after it has
	// returned, with a link that is open and not attached. Cancelling ctx gives up the starts that are not done.
	// An error is one line in the launcher's own words, without the host's name; so is that of a link that breaks.
	Start(ctx context.Context, hosts []spec.Host, done func(index int, l *link.Link, err error))
	// Close waits a moment for the launcher's processes to end, since their links are closed, and kills the rest.
	Close()
}

// NoLoginName returns the error for a host that has a login name, which the named launcher cannot use.
func NoLoginName(launcher string) error {
	return fmt.Errorf("the launcher %s takes no login name; leave it out, or use -launcher ssh", launcher)
}

// OwnFault marks an error that lies with the launcher's own host or its settings, so that no other host would fare better.
func OwnFault(err error) error { return ownFault{err} }

// IsOwnFault reports whether an error has that mark.
func IsOwnFault(err error) bool {
	_, isMarked := errors.AsType[ownFault](err)
	return isMarked
}

type ownFault struct{ error }

func (f ownFault) Unwrap() error { return f.error }
