//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"cmp"
	"strconv"
	"strings"
	"unsafe"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmix"
)

// Upcalls run on the library's thread. Each copies its arguments and posts to the loop: a callback from within hangs.

// operation returns what ends an upcall that has no result but its status.
func operation(callback C.pmix_op_cbfunc_t, context unsafe.Pointer) func(status C.pmix_status_t) {
	return func(status C.pmix_status_t) { C.end_operation(callback, status, context) }
}

// reportOf has a report about a rank reach the node before the rank goes on, and so before it can exit.
func reportOf(proc *C.pmix_proc_t, end func(C.pmix_status_t), report func(msg.Proc) msg.Report) C.pmix_status_t {
	p := processOf(proc)
	theHelper.loop.Post(func() { theHelper.tell(report(theHelper.procOf(p)), func() { end(C.PMIX_SUCCESS) }) })
	return C.PMIX_SUCCESS
}

//export onConnected
func onConnected(proc *C.pmix_proc_t, _ unsafe.Pointer, callback C.pmix_op_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	return reportOf(proc, operation(callback, context), func(p msg.Proc) msg.Report { return msg.Inited{Proc: p} })
}

//export onFinalized
func onFinalized(proc *C.pmix_proc_t, _ unsafe.Pointer, callback C.pmix_op_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	end := func(C.pmix_status_t) { C.end_finalize(callback, context) }
	return reportOf(proc, end, func(p msg.Proc) msg.Report { return msg.Finalized{Proc: p} })
}

//export onAbort
func onAbort(proc *C.pmix_proc_t, _ unsafe.Pointer, code C.int, message *C.char, targets *C.pmix_proc_t, targetCount C.size_t,
	callback C.pmix_op_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	text := strings.TrimPrefix(C.GoString(message), "N/A") // Open MPI 4 sends this if there is no message.
	return reportOf(proc, operation(callback, context), func(p msg.Proc) msg.Report { return msg.Aborted{Proc: p, Code: int(code), Text: text} })
}

// onLog is how Open MPI 5 prints its errors.
//
//export onLog
func onLog(proc *C.pmix_proc_t, data *C.pmix_info_t, count C.size_t, directives *C.pmix_info_t, directiveCount C.size_t, callback C.pmix_op_cbfunc_t, context unsafe.Pointer) {
	entries := entriesOf(data, count)
	out, _ := valueOf[string](entries, C.PMIX_LOG_STDOUT)
	text, _ := valueOf[string](entries, C.PMIX_LOG_STDERR)
	stream := msg.Stderr
	if text == "" {
		stream = msg.Stdout
	}
	text = cmp.Or(text, out)
	if text == "" {
		theHelper.loop.Post(func() { operation(callback, context)(C.PMIX_ERR_NOT_SUPPORTED) })
		return
	}
	reportOf(proc, operation(callback, context), func(p msg.Proc) msg.Report {
		return msg.Output{Proc: p, Stream: stream, Data: []byte(strings.TrimSuffix(text, "\n") + "\n")}
	})
}

//export onSpawn
func onSpawn(proc *C.pmix_proc_t, jobInfo *C.pmix_info_t, count C.size_t, apps *C.pmix_app_t, appCount C.size_t,
	callback C.pmix_spawn_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	parent := processOf(proc)
	var request msg.Spawn
	for _, app := range unsafe.Slice(apps, appCount) {
		if app.maxprocs < 1 || app.cmd == nil {
			return C.PMIX_ERR_BAD_PARAM
		}
		entries := append(entriesOf(app.info, app.ninfo), entriesOf(jobInfo, count)...)
		args := stringsOf(app.argv)
		request.Commands = append(request.Commands, msg.Command{
			Ranks: int(app.maxprocs), Args: append([]string{C.GoString(app.cmd)}, args[min(1, len(args)):]...),
			Env: stringsOf(app.env), Info: spawnInfo(entries, C.GoString(app.cwd)),
		})
	}
	theHelper.loop.Post(func() {
		request.Proc = theHelper.procOf(parent)
		request.ID = theHelper.expect(func(answer msg.Answer) {
			var memory arena
			defer memory.free()
			name := allocate[C.char](&memory, C.PMIX_MAX_NSLEN+1)
			if group, err := strconv.Atoi(answer.Key); err == nil { // A refusal has none.
				fill(name, pmix.Namespace(theHelper.jobNamespace, group))
			}
			C.end_spawn(callback, statusOf(answer.Failure, C.PMIX_ERROR), &name[0], context)
		})
		theHelper.link.Send(request)
	})
	return C.PMIX_SUCCESS
}

// statusOf turns the failure of an answer, or "" for none, into the library's status.
func statusOf(failure string, failed C.pmix_status_t) C.pmix_status_t {
	if failure != "" {
		return failed
	}
	return C.PMIX_SUCCESS
}
