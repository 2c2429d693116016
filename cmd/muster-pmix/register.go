//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/pmi/nodemap"
)

func (h *helper) register(group msg.Register) error {
	nodes, err := nodemap.Parse(group.Map, group.Size)
	if err != nil {
		return err
	}
	folder := h.folderOf(group.Group)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	h.groups[group.Namespace], h.job = group, group.Job
	h.jobNamespace, _, _ = strings.Cut(group.Namespace, "@")

	var memory arena
	defer memory.free()
	info, count := memory.infos(h.describe(group, nodes, folder))
	err = check("register a job", C.register_namespace(memory.string(group.Namespace), C.int(len(group.Ranks)), info, count))
	for _, number := range group.Ranks {
		err = cmp.Or(err, check("register a rank", C.register_client(memory.process(process{group.Namespace, rank(number)}))))
	}
	if err != nil || len(group.Ranks) == 0 {
		return err
	}
	port, err := serverPort(memory.process(process{group.Namespace, rank(group.Ranks[0])}))
	if err == nil {
		h.link.Send(msg.Registered{Port: port})
	}
	return err
}

// folderOf is not named after the namespace, which is all that guards the library's port.
func (h *helper) folderOf(group msg.Group) string {
	return filepath.Join(h.folder, strconv.Itoa(group.Index))
}

func (h *helper) describe(group msg.Register, nodes nodemap.Map, folder string) []entry {
	names, peers := make([]string, nodes.Nodes()), make([]string, nodes.Nodes())
	for node := range names {
		// A node knows only its own host's name, and the library needs only that the names differ.
		names[node], peers[node] = fmt.Sprint("muster-node-", node), commaList(nodes.Ranks(node))
	}
	firstNodeRank := h.nodeRanks
	if len(group.Ranks) > 0 {
		names[nodes.Node(group.Ranks[0])] = h.host
		h.nodeRanks += nodes.LocalSize(group.Ranks[0])
	}
	entries := []entry{
		{C.PMIX_JOBID, group.Namespace},
		{C.PMIX_JOB_SIZE, uint32(group.Size)},
		{C.PMIX_UNIV_SIZE, uint32(cmp.Or(group.Universe, group.Size))},
		{C.PMIX_MAX_PROCS, uint32(max(group.Universe, group.Size))},
		{C.PMIX_JOB_NUM_APPS, uint32(len(group.AppSizes))},
		{C.PMIX_NODE_MAP, strings.Join(names, ",")},
		{C.PMIX_PROC_MAP, strings.Join(peers, ";")},
		{C.PMIX_TMPDIR, h.folder}, {C.PMIX_NSDIR, folder}, {C.PMIX_TDIR_RMCLEAN, true},
		{"pmix.ndosub", group.Crowded}, // PMIX_NODE_OVERSUBSCRIBED, which older headers lack
	}
	if by := group.Spawner; by != nil {
		parent := process{msg.Namespace(h.jobNamespace, by.Index), rank(by.Rank)}
		entries = append(entries, entry{C.PMIX_SPAWNED, true}, entry{C.PMIX_PARENT_ID, parent})
	}
	number := 0
	for app, size := range group.AppSizes {
		for end := number + size; number < end; number++ {
			node, local := nodes.Node(number), nodes.LocalRank(number)
			entries = append(entries, entry{"pmix.pdata", []entry{ // PMIX_PROC_INFO_ARRAY
				{C.PMIX_RANK, rank(number)}, {C.PMIX_APPNUM, uint32(app)},
				{C.PMIX_NODEID, uint32(node)}, {C.PMIX_HOSTNAME, names[node]},
				{C.PMIX_LOCAL_RANK, uint16(local)}, {C.PMIX_NODE_RANK, uint16(firstNodeRank + local)},
			}})
		}
	}
	return entries
}

func commaList(numbers []int) string {
	words := make([]string, len(numbers))
	for i, number := range numbers {
		words[i] = strconv.Itoa(number)
	}
	return strings.Join(words, ",")
}

// serverPort reads the port out of the environment that the library would give a rank, which is the only way to learn it.
func serverPort(client *C.pmix_proc_t) (int, error) {
	// The library allocates a kilobyte for each group, which is not worth freeing.
	var environment **C.char
	if err := check("describe itself", C.client_environment(client, &environment)); err != nil { //nolint:gocritic // cgo writes 0 == 0 into its check of a pointer
		return 0, err
	}
	for _, variable := range stringsOf(environment) {
		if _, port, found := strings.Cut(variable, ";tcp4://127.0.0.1:"); found && strings.HasPrefix(variable, "PMIX_SERVER_URI") {
			return strconv.Atoi(port)
		}
	}
	return 0, errors.New("libpmix does not listen on 127.0.0.1")
}

func (h *helper) retire(id msg.Group) {
	for name, group := range h.groups {
		if group.Group == id {
			var memory arena
			C.deregister_namespace(memory.string(name))
			memory.free()
			delete(h.groups, name)
			_ = os.RemoveAll(h.folderOf(id)) // or else it goes with the job
		}
	}
}
