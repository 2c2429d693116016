//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"fmt"
	"maps"
	"runtime/cgo"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// partiesOf sorts processes by group. The name is the same in whatever order they were listed.
func (h *helper) partiesOf(members []process) (parties []msg.Party, name string) {
	ranks, whole := map[int][]int{}, map[int]bool{}
	for _, p := range members {
		proc := h.procOf(p)
		ranks[proc.Index] = append(ranks[proc.Index], proc.Rank)
		whole[proc.Index] = whole[proc.Index] || p.rank == C.PMIX_RANK_WILDCARD
	}
	var text strings.Builder
	for _, index := range slices.Sorted(maps.Keys(ranks)) {
		party := msg.Party{Index: index}
		if !whole[index] {
			party.Members = slices.Compact(slices.Sorted(slices.Values(ranks[index])))
		}
		parties = append(parties, party)
		fmt.Fprintf(&text, " %d:%s", index, spec.Ranges(party.Members))
	}
	return parties, text.String()
}

func (h *helper) meet(kind string, members []process, blob []byte, then func(msg.Answer)) {
	parties, name := h.partiesOf(members)
	h.link.Send(msg.Meet{Job: h.job, ID: h.expect(then), Name: kind + name, Parties: parties, Blob: blob})
}

// onGroup serves MPI's sessions, which need a number for each new communicator that is the same on all nodes.
//
//export onGroup
func onGroup(op C.pmix_group_operation_t, id *C.char, procs *C.pmix_proc_t, count C.size_t, directives *C.pmix_info_t, directiveCount C.size_t,
	callback C.pmix_info_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	if op != C.PMIX_GROUP_CONSTRUCT {
		return C.PMIX_OPERATION_SUCCEEDED
	}
	name, members := C.GoString(id), processesOf(procs, count)
	blob, _ := valueOf[[]byte](entriesOf(directives, directiveCount), C.PMIX_GROUP_ENDPT_DATA)
	the.loop.Post(func() {
		the.meet("group "+name, members, blob, func(answer msg.Answer) {
			number, _ := strconv.ParseUint(answer.Key, 10, 32)                                          // a failure has none
			results := []entry{{C.PMIX_GROUP_CONTEXT_ID, C.size_t(number)}, {"pmix.grp.mbrs", members}} // PMIX_GROUP_MEMBERSHIP
			if answer.Value != "" {
				results = append(results, entry{C.PMIX_GROUP_ENDPT_DATA, donation(answer.Value)})
			}
			memory := new(arena)
			info, count := memory.infos(results)
			C.end_group(callback, statusOf(answer, C.PMIX_ERR_UNREACH), info, count, context, C.uintptr_t(cgo.NewHandle(memory)))
		})
	})
	return C.PMIX_SUCCESS
}

//export onReleased
func onReleased(memory C.uintptr_t) { redeem[*arena](memory).free() }

// redeem returns what the library was given a handle for.
func redeem[T any](number C.uintptr_t) T {
	handle := cgo.Handle(number)
	defer handle.Delete()
	return handle.Value().(T)
}

// onDirectModex comes for a rank of another group and node, whose data no fence has brought.
//
//export onDirectModex
func onDirectModex(proc *C.pmix_proc_t, directives *C.pmix_info_t, directiveCount C.size_t, callback C.pmix_modex_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	p := processOf(proc)
	the.loop.Post(func() {
		the.link.Send(msg.Fetch{Proc: the.procOf(p), ID: the.expect(func(answer msg.Answer) {
			C.end_fence(callback, statusOf(answer, C.PMIX_ERR_NOT_FOUND), (*C.char)(C.CBytes([]byte(answer.Value))), C.size_t(len(answer.Value)), context)
		})})
	})
	return C.PMIX_SUCCESS
}

func (h *helper) fetch(order msg.Fetch) {
	var memory arena
	defer memory.free()
	proc := memory.process(process{msg.Namespace(h.jobNamespace, order.Index), rank(order.Rank)})
	handle := C.uintptr_t(cgo.NewHandle(order))
	if status := C.fetch_data(proc, handle); status != C.PMIX_SUCCESS {
		onFetched(status, nil, 0, handle)
	}
}

//export onFetched
func onFetched(status C.pmix_status_t, data *C.char, size C.size_t, order C.uintptr_t) {
	report := msg.Fetched{Fetch: redeem[msg.Fetch](order), Data: C.GoBytes(unsafe.Pointer(data), C.int(size))}
	if err := check("give a rank's data", status); err != nil {
		report.Failure = err.Error()
	}
	the.loop.Post(func() { the.link.Send(report) })
}
