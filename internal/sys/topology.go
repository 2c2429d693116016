package sys

import (
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/spec"
)

// AllowedCPUs returns the online CPUs of this process's affinity mask, ascending.
// It asks the kernel, since /proc lists offline CPUs too, and a container may forge the list of those that are online.
func (System) AllowedCPUs() ([]int, error) {
	mask := unix.NewCPUSet(spec.MaxCPUs)
	if err := unix.SchedGetaffinityDynamic(0, mask); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	var cpus []int
	for cpu := range spec.MaxCPUs {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// Cores counts the cores that this process may run on. It returns 0 if Linux does not say.
func (s System) Cores() int {
	cpus, _ := s.AllowedCPUs()
	return len(slices.Compact(slices.Sorted(maps.Values(s.Parts(spec.Core, cpus)))))
}

// ShowsTopology reports whether sysfs says how the CPUs are arranged, which it does not under gVisor.
func (s System) ShowsTopology() bool {
	cpus, _ := s.AllowedCPUs()
	return len(cpus) > 0 && s.siblings(spec.Core, cpus[0]) != ""
}

// Parts returns, for each of cpus, a number that it shares with just the CPUs of the same part: the lowest among them.
// It leaves out a CPU that has no such cache. Where sysfs says nothing of the other parts, each CPU is a core, and the
// machine is one socket and one NUMA node.
func (s System) Parts(part spec.Part, cpus []int) map[int]int {
	lowest, known := make(map[int]int, len(cpus)), map[int]int{}
	learn := func(list string) {
		siblings, _ := spec.ParseCPUs(list) // a missing file and a NUMA node of memory alone have none
		for _, sibling := range siblings {
			known[sibling] = siblings[0]
		}
	}
	if part == spec.NUMA {
		lists, _ := fs.Glob(s.FS, "sys/devices/system/node/node[0-9]*/cpulist") // fails only for a bad pattern
		for _, list := range lists {
			learn(s.text(list))
		}
	}
	for _, cpu := range cpus {
		if _, isKnown := known[cpu]; !isKnown {
			learn(s.siblings(part, cpu))
		}
		first, isKnown := known[cpu]
		switch {
		case isKnown:
			lowest[cpu] = first
		case part == spec.Thread, part == spec.Core:
			lowest[cpu] = cpu
		case part == spec.Socket, part == spec.NUMA, part == spec.Machine:
			lowest[cpu] = -1
		}
	}
	return lowest
}

// siblings returns the list of the CPUs that share a part with cpu, or "" if its folder has none.
func (s System) siblings(part spec.Part, cpu int) string {
	folder := "sys/devices/system/cpu/cpu" + strconv.Itoa(cpu)
	switch part {
	case spec.Thread, spec.NUMA, spec.Machine:
		return ""
	case spec.Core:
		return s.firstText(folder+"/topology/core_cpus_list", folder+"/topology/thread_siblings_list")
	case spec.Socket:
		return s.firstText(folder+"/topology/package_cpus_list", folder+"/topology/core_siblings_list")
	}
	caches, _ := fs.Glob(s.FS, folder+"/cache/index[0-9]*")
	for _, cache := range caches {
		if spec.Cache(s.number(cache+"/level"), s.text(cache+"/type") == "Instruction") == part {
			return s.text(cache + "/shared_cpu_list")
		}
	}
	return ""
}

// firstText reads a file by its present name, or else by the deprecated one, which is all that Linux 4.18 has.
func (s System) firstText(name, oldName string) string {
	if text := s.text(name); text != "" {
		return text
	}
	return s.text(oldName)
}
