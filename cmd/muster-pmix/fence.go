//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"slices"
	"unsafe"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// The library ends a fence by itself if all its members are served here. It calls up for the others, once for each node.

type fenceID struct {
	group   msg.Group
	barrier string
}

type fence struct {
	report msg.Fence
	end    func(status C.pmix_status_t, blobs []byte)
}

//export onFence
func onFence(procs *C.pmix_proc_t, count C.size_t, directives *C.pmix_info_t, directiveCount C.size_t, data *C.char, size C.size_t,
	callback C.pmix_modex_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	return beginFence("fence", procs, count, C.GoBytes(unsafe.Pointer(data), C.int(size)), func(status C.pmix_status_t, blobs []byte) {
		C.end_fence(callback, status, (*C.char)(C.CBytes(blobs)), C.size_t(len(blobs)), context)
	})
}

//export onConnect
func onConnect(procs *C.pmix_proc_t, count C.size_t, directives *C.pmix_info_t, directiveCount C.size_t, callback C.pmix_op_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	return beginFence("connect", procs, count, nil, func(status C.pmix_status_t, _ []byte) { operation(callback, context)(status) })
}

func beginFence(kind string, procs *C.pmix_proc_t, count C.size_t, blob []byte, end func(C.pmix_status_t, []byte)) C.pmix_status_t {
	list, namespace := unsafe.Slice(procs, count), processOf(procs).namespace
	var members []int
	everyone := false
	for i := range list {
		p := processOf(&list[i])
		if p.namespace != namespace { // groups meet only on one node, as far as this helper goes
			the.loop.Post(func() { end(C.PMIX_SUCCESS, blob) })
			return C.PMIX_SUCCESS
		}
		members, everyone = append(members, int(p.rank)), everyone || p.rank == C.PMIX_RANK_WILDCARD
	}
	barrier := msg.Barrier{Name: msg.HelperBarrier + kind}
	if !everyone {
		slices.Sort(members)
		barrier.Members = slices.Compact(members)
		barrier.Name += " " + spec.Ranges(barrier.Members)
	}
	the.loop.Post(func() {
		f := &fence{msg.Fence{Group: the.groups[namespace].Group, Barrier: barrier, Blob: blob}, end}
		id := fenceID{f.report.Group, barrier.Name}
		if the.fences[id] = append(the.fences[id], f); len(the.fences[id]) == 1 {
			the.link.Send(f.report)
		}
	})
	return C.PMIX_SUCCESS
}

func (h *helper) fenceDone(order msg.FenceDone) {
	id := fenceID{order.Group, order.Barrier}
	queue := h.fences[id]
	queue[0].end(C.PMIX_SUCCESS, order.Blobs)
	if h.fences[id] = queue[1:]; len(queue) == 1 {
		delete(h.fences, id)
	} else {
		h.link.Send(queue[1].report)
	}
}
