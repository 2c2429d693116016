package place

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/spec"
)

// Survey returns the CPUs that the slots of a pool are to divide, and how many GPUs are visible.
func Survey(machine Machine, env spec.Env) (cpus []int, gpus int, err error) {
	if masks, err := (gpuView{machine.GPUs(), env}).masks(false); err == nil { // Otherwise there are none.
		gpus = len(masks[0].devices)
	}
	cpus, err = machine.AllowedCPUs()
	return cpus, gpus, err
}

// Width returns how many slots of a pool each rank takes: one for each core that it is given, or thread that it is told to run.
func Width(how spec.Placement) int {
	width := max(1, how.Threads, how.RoundRobin)
	if how.Bind.Part == spec.Core || how.Bind.Part == spec.Thread {
		width = max(width, how.Bind.Count)
	}
	return width
}

// followsLease reports whether a launch's CPUs go by its slots. They do not if it has the host to itself, or if the user has named them.
func followsLease(how spec.Placement, lease *spec.Lease) bool {
	if lease == nil || len(lease.Slots) == lease.HostSlots || !how.Binds() {
		return false
	}
	return how.ByHostList || (how.CPULists == nil && how.LogicalLists == nil && !narrows(how))
}

// bindToLease gives each rank CPUs of its own slots. A part that is larger than those, such as a socket, counts as far as
// the lease has CPUs in it. So ranks of different leases share no CPU, unless the host has more slots than CPUs.
func bindToLease(machine Machine, how spec.Placement, lease *spec.Lease) binding {
	slotCPUs := how.CPULists
	if !how.ByHostList {
		slotCPUs = cpusOfSlots(machine, lease.HostCPUs, lease.HostSlots)
	}
	cpusOf := func(slots []int) (cpus []int) {
		for _, slot := range slots {
			cpus = append(cpus, slotCPUs[slot%len(slotCPUs)]...)
		}
		return cpus
	}
	all := slices.Compact(slices.Sorted(slices.Values(cpusOf(lease.Slots))))
	width := min(Width(how), len(lease.Slots))
	span := cmp.Or(how.Bind, spec.Span{Part: spec.Thread, Count: how.RoundRobin})
	labels := machine.Parts(span.Part, all)

	return func(turn int) []int {
		own := cpusOf(lease.Slots[turn%(len(lease.Slots)/width)*width:][:width])
		if !how.ByHostList {
			own = firstParts(own, all, labels, span.Count)
		}
		return slices.Compact(slices.Sorted(slices.Values(own)))
	}
}

// firstParts returns those of all CPUs that are in the first few parts which own touches. A count below 1 stands for all of those.
func firstParts(own, all []int, labels map[int]int, count int) []int {
	chosen := map[int]bool{}
	for _, cpu := range own {
		if count < 1 || len(chosen) < count {
			chosen[labelOr(labels, cpu)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(cpu int) bool { return !chosen[labelOr(labels, cpu)] })
}

// cpusOfSlots divides a host's CPUs among its slots, by whole cores if there are enough. Otherwise each slot has one hardware
// thread, and neighbouring slots are on different cores.
func cpusOfSlots(machine Machine, cpus []int, slots int) [][]int {
	cores := divide(inStructuralOrder(machine, cpus), machine.Parts(spec.Core, cpus)).cpus
	var shares [][]int
	if slots <= len(cores) {
		for slot := range slots {
			shares = append(shares, slices.Concat(cores[slot*len(cores)/slots:(slot+1)*len(cores)/slots]...))
		}
		return shares
	}
	for thread := 0; len(shares) < len(cpus) && thread < len(cpus); thread++ {
		for _, core := range cores {
			if thread < len(core) {
				shares = append(shares, core[thread:thread+1])
			}
		}
	}
	return shares
}

// A leasedMachine is a host as one lease sees it.
type leasedMachine struct {
	Machine
	lease *spec.Lease
}

// CPUs returns the lease's share.
func (m leasedMachine) CPUs() int {
	return max(1, m.Machine.CPUs()*len(m.lease.Slots)/m.lease.HostSlots)
}
