package place

import (
	"slices"
	"strconv"

	"github.com/muster/muster/internal/spec"
)

const threadsVariable = "OMP_NUM_THREADS"

func threadsSetting(count int) string { return threadsVariable + "=" + strconv.Itoa(count) }

// wantsThreads reports whether an app's ranks are to be told their number of threads, on a machine with that many ranks.
// They never are unless the user has asked: GROMACS, for one, stops if the variable disagrees with its own option.
func wantsThreads(how spec.Placement, app spec.App, ranks int) bool {
	if how.Threads != 0 {
		return !slices.Contains(app.Whole().Given, threadsVariable)
	}
	// PyTorch finds the right number by itself for a rank that is alone or bound.
	if !how.Torch || ranks <= 1 || how.Binds() {
		return false
	}
	_, isSet := app.Whole().Env.Lookup(threadsVariable)
	return !isSet
}

// A threadDealer divides CPUs among the ranks that may run on them. It looks at the machine only when it is first asked.
type threadDealer struct {
	machine Machine
	how     spec.Placement
	ranks   int
	cpusFor binding

	usableCPUs int
	sharers    map[int]int // sharers counts, for each CPU, the ranks whose binding starts with it.
}

func newThreadDealer(machine Machine, how spec.Placement, ranks int, cpusFor binding) *threadDealer {
	return &threadDealer{machine: machine, how: how, ranks: ranks, cpusFor: cpusFor}
}

// countFor returns the number of threads for a rank that is bound to those CPUs. They are nil for an unbound rank.
func (d *threadDealer) countFor(cpus []int) int {
	if d.how.Threads > 0 {
		return d.how.Threads
	}
	if d.sharers == nil {
		d.survey()
	}
	if cpus == nil {
		return max(1, d.usableCPUs/max(1, d.ranks))
	}
	return max(1, min(len(cpus), d.usableCPUs)/max(1, d.sharers[cpus[0]]))
}

func (d *threadDealer) survey() {
	d.usableCPUs, d.sharers = d.machine.CPUs(), map[int]int{}
	for turn := range d.ranks {
		if cpus := d.cpusFor(turn); cpus != nil {
			d.sharers[cpus[0]]++
		}
	}
}
