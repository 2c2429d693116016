//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"runtime/cgo"
	"unsafe"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmix"
)

// takeHandle returns the value of a handle that the library has given back, and deletes the handle.
func takeHandle[T any](number C.uintptr_t) T {
	handle := cgo.Handle(number)
	defer handle.Delete()
	return handle.Value().(T)
}

// onDirectModex comes for a rank of another node or job, whose data no fence has brought.
//
//export onDirectModex
func onDirectModex(proc *C.pmix_proc_t, directives *C.pmix_info_t, directiveCount C.size_t, callback C.pmix_modex_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	p := processOf(proc)
	theHelper.loop.Post(func() {
		peer, proc := theHelper.peerProcOf(p)
		theHelper.link.Send(msg.Fetch{Proc: proc, OfPeer: peer, ID: theHelper.expect(func(answer msg.Answer) {
			C.end_fence(callback, statusOf(answer.Failure, C.PMIX_ERR_NOT_FOUND), (*C.char)(C.CBytes([]byte(answer.Value))), C.size_t(len(answer.Value)), context)
		})})
	})
	return C.PMIX_SUCCESS
}

func (h *helper) fetch(order msg.Fetch) {
	var memory arena
	defer memory.free()
	proc := memory.process(process{pmix.Namespace(h.jobNamespace, order.Group), rank(order.Rank)})
	handle := C.uintptr_t(cgo.NewHandle(order))
	if status := C.fetch_data(proc, handle); status != C.PMIX_SUCCESS {
		onFetched(status, nil, 0, handle)
	}
}

//export onFetched
func onFetched(status C.pmix_status_t, data *C.char, size C.size_t, order C.uintptr_t) {
	report := msg.Fetched{Fetch: takeHandle[msg.Fetch](order), Data: C.GoBytes(unsafe.Pointer(data), C.int(size))}
	if err := check("give a rank's data", status); err != nil {
		report.Failure = err.Error()
	}
	theHelper.loop.Post(func() { theHelper.link.Send(report) })
}
