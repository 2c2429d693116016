package place

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/spec"
)

// A binding gives the CPUs of a rank. The rank's turn is how many of the job's ranks on its machine came before it.
type binding func(turn int) []int

func newBinding(machine Machine, how spec.Placement) (binding, error) {
	if !how.Binds() && !how.Narrows() {
		return func(int) []int { return nil }, nil
	}
	cpus, err := usableCPUs(machine, how)
	switch {
	case err != nil:
		return nil, err
	case how.CPULists != nil:
		source := "-bind-to user"
		if how.ByHostList {
			source = "the address:port:core of this host"
		}
		for _, list := range how.CPULists {
			if err := checkWithin(cpus, list, source); err != nil {
				return nil, err
			}
		}
		return func(turn int) []int { return how.CPULists[turn%len(how.CPULists)] }, nil
	case how.LogicalLists != nil:
		return bindLogically(machine, how)
	case how.RoundRobin > len(cpus):
		return nil, fmt.Errorf("cannot give each rank %d CPUs: this job may use only %d", how.RoundRobin, len(cpus))
	case how.RoundRobin > 0:
		return func(turn int) []int {
			return cpus[turn%(len(cpus)/how.RoundRobin)*how.RoundRobin:][:how.RoundRobin:how.RoundRobin]
		}, nil
	case how.Binds():
		d, err := newDealer(machine, how, cpus)
		if err != nil {
			return nil, err
		}
		return d.cpusFor, nil
	default:
		return func(int) []int { return cpus }, nil
	}
}

// CountParts returns how many parts of a kind have a CPU that the job may use.
func CountParts(machine Machine, part spec.Part, how spec.Placement) (int, error) {
	cpus, err := usableCPUs(machine, how)
	if err != nil {
		return 0, err
	}
	parts := divide(cpus, machine.Parts(part, cpus))
	return len(parts.cpus), parts.checkRoom(spec.Span{Part: part, Count: 1})
}

func usableCPUs(machine Machine, how spec.Placement) ([]int, error) {
	cpus, err := machine.AllowedCPUs()
	if err != nil {
		return nil, err
	}
	if how.CPUSet != nil {
		if err := checkWithin(cpus, how.CPUSet, "-cpu-set"); err != nil {
			return nil, err
		}
		cpus = how.CPUSet
	}
	if how.Excluded != nil {
		cpus = slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool { return slices.Contains(how.Excluded, cpu) })
		if len(cpus) == 0 {
			return nil, fmt.Errorf("without CPUs %s, this job may use none", spec.Ranges(how.Excluded))
		}
	}
	if how.Within != nil {
		return newNumbering(machine, cpus, how.CountsThreads).cpusOf(how.Within)
	}
	return cpus, nil
}

func checkWithin(usable, wanted []int, option string) error {
	for _, cpu := range wanted {
		if _, found := slices.BinarySearch(usable, cpu); !found {
			return fmt.Errorf("%s names CPU %d, but this job may use only %s", option, cpu, spec.Ranges(usable))
		}
	}
	return nil
}
