package cmdline

import (
	"slices"

	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// ranksOfOpenMPI returns a rank for each core, as its own launcher gives a program that links Open MPI, or else 0.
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
