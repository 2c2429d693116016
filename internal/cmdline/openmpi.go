package cmdline

import (
	"slices"

	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// ranksOfOpenMPI returns the default number of ranks for a program that links Open MPI, whose own launcher starts one
// on each core. It returns 0 for any other program.
func ranksOfOpenMPI(app spec.App) int {
	if !program.LinksOpenMPI(app) {
		return 0
	}
	return sys.This().Cores()
}

// listedSlots returns the slots of all the hosts that the job and its programs list.
func (p *parser) listedSlots() int {
	lists := slices.Clone(p.Job.Hosts)
	if p.hosts.unlisted {
		lists = nil
	}
	for _, app := range p.Job.Apps {
		lists = append(lists, app.Hosts...)
	}
	return min(slotsOf(lists), maxUniverse)
}
