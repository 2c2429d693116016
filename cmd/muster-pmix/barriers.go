//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"maps"
	"runtime/cgo"
	"slices"
	"unsafe"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmix"
)

// The library ends a fence by itself if all its members are served here. It calls up for the others, and for connects and
// groups, once for each node. Each of those upcalls is a barrier of the job.

// barriers holds the upcalls that wait for the job. The job takes one report of a barrier at a time, so later ones queue.
type barriers struct {
	link    *link.Link
	waiting map[msg.BarrierID][]waitingCall // The first call of each queue has been reported.
}

type waitingCall struct {
	report msg.Fence
	end    func(msg.FenceDone)
}

func (b *barriers) enter(barrier msg.Barrier, blob []byte, end func(msg.FenceDone)) {
	call := waitingCall{msg.Fence{Barrier: barrier, Blob: blob}, end}
	b.waiting[barrier.BarrierID] = append(b.waiting[barrier.BarrierID], call)
	if len(b.waiting[barrier.BarrierID]) == 1 {
		b.link.Send(call.report)
	}
}

func (b *barriers) done(order msg.FenceDone) {
	queue := b.waiting[order.Barrier]
	if len(queue) == 0 {
		return
	}
	queue[0].end(order)
	b.waiting[order.Barrier] = queue[1:]
	b.reportFirst(order.Barrier)
}

// reportFirst also answers [msg.Reopen], since the library cannot take an upcall back.
func (b *barriers) reportFirst(id msg.BarrierID) {
	if queue := b.waiting[id]; len(queue) > 0 {
		b.link.Send(queue[0].report)
	} else {
		delete(b.waiting, id)
	}
}

// The kinds of barrier that may span jobs. A group may not, since it gets a number from its job.
const (
	fenceKind      = pmix.FenceKind
	connectKind    = "connect"
	disconnectKind = "disconnect"
)

// enterBarrier is for an upcall. The kind keeps barriers of the same members apart.
func enterBarrier(kind string, members []process, blob []byte, end func(msg.FenceDone)) C.pmix_status_t {
	theHelper.loop.Post(func() { theHelper.barriers.enter(theHelper.barrierOf(kind, members), blob, end) })
	return C.PMIX_SUCCESS
}

// barrierOf sorts processes by group. The name is the same in whatever order they were listed.
func (h *helper) barrierOf(kind string, members []process) msg.Barrier {
	ranks, isWhole := map[int][]int{}, map[int]bool{}
	var meeting *msg.Meeting
	if kind == fenceKind || kind == connectKind || kind == disconnectKind {
		meeting = h.meetingOf(kind, members)
	}
	for _, p := range members {
		proc := h.procOf(p)
		if meeting != nil && proc.Group == foreignGroup {
			continue
		}
		ranks[proc.Group] = append(ranks[proc.Group], proc.Rank)
		isWhole[proc.Group] = isWhole[proc.Group] || p.rank == C.PMIX_RANK_WILDCARD
	}
	var parties []msg.Party
	for _, group := range slices.Sorted(maps.Keys(ranks)) {
		party := msg.Party{Group: group}
		if !isWhole[group] {
			party.Members = slices.Compact(slices.Sorted(slices.Values(ranks[group])))
		}
		parties = append(parties, party)
	}
	name := pmix.BarrierName(kind, parties)
	if len(parties) == 0 {
		parties = []msg.Party{{Group: foreignGroup}}
	}
	if meeting != nil {
		name += " with another job " + meeting.Name
	}
	id := msg.BarrierID{Service: msg.PMIx, Group: parties[0].Group, Name: name}
	return msg.Barrier{BarrierID: id, Members: parties[0].Members, Others: parties[1:], Meeting: meeting}
}

//export onFence
func onFence(procs *C.pmix_proc_t, count C.size_t, directives *C.pmix_info_t, directiveCount C.size_t, data *C.char, size C.size_t,
	callback C.pmix_modex_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	return enterBarrier(fenceKind, processesOf(procs, count), C.GoBytes(unsafe.Pointer(data), C.int(size)), func(done msg.FenceDone) {
		C.end_fence(callback, statusOf(done.Failure, C.PMIX_ERR_UNREACH), (*C.char)(C.CBytes(done.Blobs)), C.size_t(len(done.Blobs)), context)
	})
}

//export onConnect
func onConnect(procs *C.pmix_proc_t, count C.size_t, directives *C.pmix_info_t, directiveCount C.size_t, callback C.pmix_op_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	return enterWithoutData(connectKind, processesOf(procs, count), operation(callback, context))
}

//export onDisconnect
func onDisconnect(procs *C.pmix_proc_t, count C.size_t, directives *C.pmix_info_t, directiveCount C.size_t, callback C.pmix_op_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	return enterWithoutData(disconnectKind, processesOf(procs, count), operation(callback, context))
}

func enterWithoutData(kind string, members []process, end func(C.pmix_status_t)) C.pmix_status_t {
	return enterBarrier(kind, members, nil, func(done msg.FenceDone) { end(statusOf(done.Failure, C.PMIX_ERR_UNREACH)) })
}

// onGroup serves MPI's sessions, which need a number for each new communicator that is the same on all nodes.
//
//export onGroup
func onGroup(op C.pmix_group_operation_t, id *C.char, procs *C.pmix_proc_t, count C.size_t, directives *C.pmix_info_t, directiveCount C.size_t,
	callback C.pmix_info_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	if op != C.PMIX_GROUP_CONSTRUCT {
		return C.PMIX_OPERATION_SUCCEEDED
	}
	members := processesOf(procs, count)
	blob, _ := valueOf[[]byte](entriesOf(directives, directiveCount), C.PMIX_GROUP_ENDPT_DATA)
	return enterBarrier("group "+C.GoString(id), members, blob, func(done msg.FenceDone) {
		const membership = "pmix.grp.mbrs" // PMIX_GROUP_MEMBERSHIP
		results := []entry{{C.PMIX_GROUP_CONTEXT_ID, C.size_t(done.Serial)}, {membership, members}}
		if len(done.Blobs) > 0 {
			results = append(results, entry{C.PMIX_GROUP_ENDPT_DATA, libraryOwnedBytes(done.Blobs)})
		}
		memory := new(arena)
		info, count := memory.infos(results)
		C.end_group(callback, statusOf(done.Failure, C.PMIX_ERR_UNREACH), info, count, context, C.uintptr_t(cgo.NewHandle(memory)))
	})
}

//export onReleased
func onReleased(memory C.uintptr_t) { takeHandle[*arena](memory).free() }
