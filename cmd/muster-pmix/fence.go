//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"unsafe"

	"github.com/muster/muster/internal/msg"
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
	members := processesOf(procs, count)
	the.loop.Post(func() {
		parties, name := the.partiesOf(members)
		if len(parties) != 1 {
			the.meet(kind, members, blob, func(answer msg.Answer) { end(statusOf(answer, C.PMIX_ERR_UNREACH), []byte(answer.Value)) })
			return
		}
		barrier := msg.Barrier{Name: msg.HelperBarrier + kind + name, Members: parties[0].Members}
		f := &fence{msg.Fence{Group: msg.Group{Job: the.job, Index: parties[0].Index}, Barrier: barrier, Blob: blob}, end}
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
