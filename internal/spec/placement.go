package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxCPUs is the most CPUs that Linux can be built for.
const MaxCPUs = 8192

// AutoThreads is the [Placement.Threads] that gives each rank its share of the CPUs.
const AutoThreads = -1

// Placement says how a host's CPUs and devices are shared among its ranks. The zero value leaves all to everyone.
type Placement struct {
	CPUSet []int // CPUSet is ascending. It narrows the inherited affinity mask, unless it is nil.

	// At most one of these three binds the ranks.
	Bind       Span
	RoundRobin bool    // Each rank gets one CPU, in the order of their numbers.
	CPULists   [][]int // CPULists has the CPUs of each rank in turn.

	ByHostList bool // CPULists came from address:port:core in a host list, and not from -bind-to.

	Map     Span // Map is what the ranks are dealt over, if Bind is set. The zero value means Bind itself.
	MapFill int  // MapFill is how many ranks in a row go to each span of Map. 0 means 1.

	GPUs  *int // GPUs is how many each rank gets. Nil leaves the devices as they are.
	Torch bool // Ranks get the variables that PyTorch's env:// start-up reads.

	Threads int // Threads is each rank's OMP_NUM_THREADS, or AutoThreads. 0 leaves that variable to the user.

	ReportBindings bool
	ShowMap        bool // The placement is printed before the job starts.
}

// Binds reports whether ranks get CPUs of their own.
func (p Placement) Binds() bool { return p.Bind != Span{} || p.RoundRobin || p.CPULists != nil }

// A Span is a number of neighbouring parts of a machine.
type Span struct {
	Part  Part
	Count int
}

// A Part is a kind of thing that has CPUs: one of the constants, or a cache from l1cache to l5cache or l1icache to l3icache.
type Part string

// These are the parts that every machine has.
const (
	Thread  Part = "hwthread"
	Core    Part = "core"
	NUMA    Part = "numa"
	Socket  Part = "socket"
	Machine Part = "machine"
)

// Cache returns the part for the caches of a level that hold data, or else only instructions.
func Cache(level int, instructions bool) Part {
	if instructions {
		return Part("l" + strconv.Itoa(level) + "icache")
	}
	return Part("l" + strconv.Itoa(level) + "cache")
}

// ParseCPUs reads a list such as 0-2,5, as Linux and [Ranges] write it, into ascending numbers.
func ParseCPUs(list string) ([]int, error) {
	var cpus []int
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 31)
		last, lastErr := strconv.ParseUint(to, 10, 31)
		if firstErr != nil || lastErr != nil || first > last || last >= MaxCPUs {
			return nil, fmt.Errorf("%q is not a CPU or a range of CPUs within 0-%d", item, MaxCPUs-1)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, int(cpu))
		}
		if len(cpus) > 2*MaxCPUs { // Ranges may repeat without end.
			cpus = ascending(cpus)
		}
	}
	return ascending(cpus), nil
}

func ascending(numbers []int) []int {
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
