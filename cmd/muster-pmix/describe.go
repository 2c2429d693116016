//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"strconv"
	"strings"
	"unsafe"

	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/pmi/nodemap"
)

// describe returns all that Open MPI 4 and 5 read of what their own launchers register for a job. libpmix works out the
// sizes, leaders and peers of the nodes from the two maps.
func (h *helper) describe(group pmix.Register, nodes nodemap.Map, folder string) []entry {
	ownNode, firstNodeRank := -1, h.nodeRanks
	if len(group.Ranks) > 0 {
		ownNode = nodes.Node(group.Ranks[0])
		h.nodeRanks += nodes.LocalSize(group.Ranks[0])
	}
	names := pmix.NodeNames(group.HostNames, nodes.Nodes(), ownNode, h.host)
	entries := append(h.describeJob(group, nodes, names, folder), describeApps(group.Apps)...)

	bindings := describeBindings(group)
	number := 0
	for appnum, app := range group.Apps {
		for end := number + app.Size; number < end; number++ {
			node, local := nodes.Node(number), nodes.LocalRank(number)
			entries = append(entries, entry{"pmix.pdata", append([]entry{ // PMIX_PROC_INFO_ARRAY
				{C.PMIX_RANK, rank(number)}, {C.PMIX_APPNUM, uint32(appnum)},
				{C.PMIX_NODEID, uint32(node)}, {C.PMIX_HOSTNAME, names[node]},
				{C.PMIX_LOCAL_RANK, uint16(local)}, {C.PMIX_NODE_RANK, uint16(firstNodeRank + local)},
			}, bindings[number]...)})
		}
	}
	return entries
}

func (h *helper) describeJob(group pmix.Register, nodes nodemap.Map, names []string, folder string) []entry {
	peers := make([]string, nodes.Nodes())
	for node := range peers {
		peers[node] = commaList(nodes.Ranks(node))
	}
	mapping := "BYSLOT"
	if group.ByNode { // Open MPI's file I/O picks its aggregators by this.
		mapping = "BYNODE"
	}
	// It has no PMIX_PROCDIR, so that a rank makes its own folder, even in a container.
	entries := []entry{
		{C.PMIX_JOBID, group.Namespace},
		{C.PMIX_JOB_SIZE, uint32(group.Size)},
		{C.PMIX_UNIV_SIZE, uint32(group.Universe)},
		{C.PMIX_MAX_PROCS, uint32(max(group.Universe, group.Size))},
		{C.PMIX_JOB_NUM_APPS, uint32(len(group.Apps))},
		{C.PMIX_NODE_MAP, strings.Join(names, ",")},
		{C.PMIX_PROC_MAP, strings.Join(peers, ";")},
		{C.PMIX_MAPBY, mapping},
		{C.PMIX_TMPDIR, h.folder}, {C.PMIX_NSDIR, folder}, {C.PMIX_TDIR_RMCLEAN, true},
	}
	if group.Crowded { // Open MPI 5 looks only at whether the key is there.
		entries = append(entries, entry{"pmix.ndosub", true}) // PMIX_NODE_OVERSUBSCRIBED, which older headers lack
	}
	if by := group.Spawner; by != nil {
		parent := process{pmix.Namespace(h.jobNamespace, by.Group), rank(by.Rank)}
		entries = append(entries, entry{C.PMIX_SPAWNED, true}, entry{C.PMIX_PARENT_ID, parent})
	}
	return entries
}

// describeApps returns what MPI_INFO_ENV is filled from.
func describeApps(apps []pmix.RegisteredApp) (entries []entry) {
	var sizes []int
	first := 0
	for number, app := range apps {
		entries = append(entries, entry{C.PMIX_APP_INFO_ARRAY, []entry{
			{C.PMIX_APPNUM, uint32(number)}, {C.PMIX_APP_SIZE, uint32(app.Size)}, {C.PMIX_APPLDR, rank(first)},
			{C.PMIX_WDIR, program.Absolute(app.Dir)}, {C.PMIX_APP_ARGV, app.Command},
		}})
		sizes = append(sizes, app.Size)
		first += app.Size
	}
	firstRanks, counts := pmix.ProgramLists(sizes)
	return append(entries, entry{"OMPI_FIRST_RANKS", firstRanks}, entry{"OMPI_APP_SIZES", counts})
}

// describeBindings says, by rank, where this node's bound ranks are. From that Open MPI tells which of them share a
// socket, a NUMA node or a cache, and picks the nearest network card.
func describeBindings(group pmix.Register) map[int][]entry {
	bindings, onPackage := map[int][]entry{}, map[string]uint16{}
	for local, cpus := range group.CPUs {
		if cpus == nil {
			continue
		}
		list := spec.Ranges(cpus)
		entries := []entry{{C.PMIX_CPUSET, list}}
		if locality := localityOf(list); locality != "" {
			packages, _, _ := strings.Cut(locality, ":") // The widest part comes first.
			entries = append(entries, entry{C.PMIX_LOCALITY_STRING, locality}, entry{C.PMIX_PACKAGE_RANK, onPackage[packages]})
			onPackage[packages]++
		}
		bindings[group.Ranks[local]] = entries
	}
	return bindings
}

// localityOf returns the parts of the machine that a list of CPUs is on, such as SK0:L30:L21:CR1:HT2-3:NM0, or "".
func localityOf(cpus string) string {
	var memory arena
	defer memory.free()
	locality := C.locality_of(memory.string("hwloc:" + cpus))
	defer C.free(unsafe.Pointer(locality))
	return C.GoString(locality)
}

func commaList(numbers []int) string {
	words := make([]string, len(numbers))
	for i, number := range numbers {
		words[i] = strconv.Itoa(number)
	}
	return strings.Join(words, ",")
}
