package place

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/spec"
)

// A binding gives the CPUs of a rank. The rank's turn is how many of the job's ranks on its machine came before it.
type binding func(turn int) []int

func newBinding(machine Machine, how spec.Placement) (binding, error) {
	if !how.Binds() && how.CPUSet == nil {
		return func(int) []int { return nil }, nil
	}
	cpus, err := usableCPUs(machine, how.CPUSet)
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
	case how.RoundRobin:
		return func(turn int) []int { return cpus[turn%len(cpus):][:1:1] }, nil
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
func CountParts(machine Machine, part spec.Part, cpuSet []int) (int, error) {
	cpus, err := usableCPUs(machine, cpuSet)
	if err != nil {
		return 0, err
	}
	parts := divide(cpus, machine.Parts(part, cpus))
	return len(parts.cpus), parts.checkRoom(spec.Span{Part: part, Count: 1})
}

func usableCPUs(machine Machine, cpuSet []int) ([]int, error) {
	allowed, err := machine.AllowedCPUs()
	if err != nil || cpuSet == nil {
		return allowed, err
	}
	return cpuSet, checkWithin(allowed, cpuSet, "-cpu-set")
}

func checkWithin(usable, wanted []int, option string) error {
	for _, cpu := range wanted {
		if _, found := slices.BinarySearch(usable, cpu); !found {
			return fmt.Errorf("%s names CPU %d, but this job may use only %s", option, cpu, spec.Ranges(usable))
		}
	}
	return nil
}
