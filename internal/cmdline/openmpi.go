package cmdline

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/host"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/spec"
)

// ranksOfOpenMPI returns a rank for each core, as its own launcher gives a program that links Open MPI, or else 0.
func ranksOfOpenMPI(app spec.App) int {
	if !pmix.LinksOpenMPI(app) {
		return 0
	}
	cpus, _ := host.This().AllowedCPUs() // with none, the usual default stands
	return len(slices.Compact(slices.Sorted(maps.Values(host.This().Parts(spec.Core, cpus)))))
}
