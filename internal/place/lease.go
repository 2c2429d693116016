package place

import (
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

// NeedsWholeHosts reports whether a placement counts on every part of a host, as ppr:2:socket does.
func NeedsWholeHosts(how spec.Placement) bool { return how.MapFill > 0 }

// confine returns the machine and the placement for a launch that has only some of a host's slots. The CPUs of those act as its
// affinity mask, so ranks of different leases share no CPU, unless the host has more slots than CPUs or the user has named the CPUs.
func confine(machine Machine, how spec.Placement, lease *spec.Lease) (Machine, spec.Placement) {
	if lease == nil || len(lease.Slots) == lease.HostSlots {
		return machine, how
	}
	leased := leasedMachine{Machine: machine, lease: lease}
	switch {
	case how.ByHostList:
		how.CPULists = listsOfRanks(how.CPULists, lease.Slots, Width(how))
	case how.Binds() && how.CPULists == nil && how.LogicalLists == nil && !how.Narrows():
		leased.mask = maskOf(machine, lease)
		how = fitted(machine, how, leased.mask)
	}
	return leased, how
}

// listsOfRanks gives each rank the CPUs of that many slots.
func listsOfRanks(slotCPUs [][]int, slots []int, width int) (lists [][]int) {
	for own := range slices.Chunk(slots, width) {
		lists = append(lists, cpusOfAll(slotCPUs, own))
	}
	return lists
}

// cpusOfAll returns them ascending. The slots start over when the lists run out.
func cpusOfAll(slotCPUs [][]int, slots []int) (cpus []int) {
	for _, slot := range slots {
		cpus = append(cpus, slotCPUs[slot%len(slotCPUs)]...)
	}
	slices.Sort(cpus)
	return slices.Compact(cpus)
}

// maskOf returns the CPUs of a lease that the job may use. There are none if it has been started with a mask of other CPUs.
func maskOf(machine Machine, lease *spec.Lease) []int {
	allowed, _ := machine.AllowedCPUs() // The binding meets the same error.
	return slices.DeleteFunc(cpusOfAll(cpusOfSlots(machine, lease.HostCPUs, lease.HostSlots), lease.Slots), func(cpu int) bool {
		_, isAllowed := slices.BinarySearch(allowed, cpu)
		return !isAllowed
	})
}

// fitted lowers each count to the parts that the mask has. Two slots may be threads of one core, and it must not be luck whether a job runs.
func fitted(machine Machine, how spec.Placement, mask []int) spec.Placement {
	if len(mask) == 0 {
		return how
	}
	for _, span := range []*spec.Span{&how.Bind, &how.Map} {
		if span.Count > 1 {
			span.Count = min(span.Count, max(1, len(divide(mask, machine.Parts(span.Part, mask)).cpus)))
		}
	}
	how.RoundRobin = min(how.RoundRobin, len(mask))
	return how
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
	mask  []int // is empty where the job's own stands
}

// AllowedCPUs is part of [Machine].
func (m leasedMachine) AllowedCPUs() ([]int, error) {
	if len(m.mask) > 0 {
		return m.mask, nil
	}
	return m.Machine.AllowedCPUs()
}

// CPUs returns the lease's share.
func (m leasedMachine) CPUs() int {
	return max(1, m.Machine.CPUs()*len(m.lease.Slots)/m.lease.HostSlots)
}
