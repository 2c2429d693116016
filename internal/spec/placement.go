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
	// These narrow the inherited affinity mask, in this order, unless they are nil.
	CPUSet   []int // ascending
	Excluded []int // ascending
	Within   []Logical

	// At most one of these four binds the ranks.
	Bind         Span
	RoundRobin   int         // Each rank gets that many CPUs, in the order of their numbers.
	CPULists     [][]int     // CPULists has the CPUs of each rank in turn.
	LogicalLists [][]Logical // LogicalLists likewise.

	CountsThreads bool // A [Logical] numbers hardware threads, and not cores.
	ByHostList    bool // CPULists came from address:port:core in a host list, and not from -bind-to.

	Map     Span // Map is what the ranks are dealt over, if Bind is set. The zero value means Bind itself.
	MapFill int  // MapFill is how many ranks in a row go to each span of Map. 0 means 1.
	// Balanced stands for a Map by sockets, wherever each socket has room for its share of the ranks.
	Balanced bool

	// These renumber the ranks of a host, once they have their CPUs.
	RankBy    Part // They go round these parts.
	RankFills bool // Those of one span of Map come before those of the next.

	GPUs  *int // GPUs is how many each rank gets. Nil leaves the devices as they are.
	Torch bool // Ranks get the variables that PyTorch's env:// start-up reads.

	Threads int // Threads is each rank's OMP_NUM_THREADS, or AutoThreads. 0 leaves that variable to the user.

	ReportBindings bool
	ShowMap        bool // The placement is printed before the job starts.
}

// Binds reports whether ranks get CPUs of their own.
func (p Placement) Binds() bool {
	return p.Bind != Span{} || p.RoundRobin > 0 || p.CPULists != nil || p.LogicalLists != nil
}

// Narrows reports whether the job is to use only some CPUs of its affinity mask.
func (p Placement) Narrows() bool { return p.CPUSet != nil || p.Excluded != nil || p.Within != nil }

// AnySocket is the Socket of a [Logical] that counts through the whole machine.
const AnySocket = -1

// A Logical names cores as Open MPI and hwloc do: by their places in the machine's structure, counted from 0 among those that
// the job may use. Linux's numbers may alternate between sockets.
type Logical struct {
	Socket  int
	Numbers []int // within that socket; nil for all
}

// EvenShare as the Count of [Placement.Bind] divides the parts among the ranks of a host.
const EvenShare = -1

// A Census asks a host how many parts of a kind a job could use there.
type Census struct {
	Part   Part
	Within Placement
}

// A Dealing says how a program's ranks are dealt to hosts, and numbered there.
type Dealing struct {
	ByNode  bool // Ranks go to the hosts in turn, and do not fill one before the next.
	PerTurn int  // PerTurn is how many a host gets at each turn. 0 means 1.
	PerHost int  // PerHost replaces the slots of each host, unless it is 0. Only a spawn needs it.
	// RanksInARow renumbers the ranks so that each host has that many in turn. 0 keeps the order in which they were dealt.
	RanksInARow int
}

// AllInARow is the [Dealing.RanksInARow] that gives each host one run of ranks.
const AllInARow = MaxRanks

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
