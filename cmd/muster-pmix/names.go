//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/names"
	"github.com/muster/muster/kvs"
)

// The job's names hold text. This prefix and [names.ReadOnce] keep what PMIx knows beyond that; a plain port stays as PMI would have it.
const bytesPrefix = "\x00bytes"

func pack(value any, once bool) (text string, ok bool) {
	if bytes, isBytes := value.([]byte); isBytes {
		value = bytesPrefix + string(bytes)
	}
	text, ok = value.(string)
	if once {
		text = names.ReadOnce + text
	}
	return text, ok
}

func unpack(text string) any {
	text = strings.TrimPrefix(text, names.ReadOnce)
	if bytes, isBytes := strings.CutPrefix(text, bytesPrefix); isBytes {
		return []byte(bytes)
	}
	return text
}

// askAll makes one request for each pair, and calls then with their answers.
func (h *helper) askAll(by process, op msg.Op, pairs []kvs.Pair, then func([]msg.Answer)) {
	answers, left := make([]msg.Answer, len(pairs)), len(pairs)
	for i, pair := range pairs {
		h.link.Send(msg.Request{Proc: h.procOf(by), Op: op, Pair: pair, ID: h.expect(func(answer msg.Answer) {
			answers[i] = answer
			left--
			if left == 0 {
				then(answers)
			}
		})})
	}
	if len(pairs) == 0 {
		then(nil)
	}
}

// changeNames publishes or unpublishes names, and ends the upcall with the status failed if any is refused.
func changeNames(proc *C.pmix_proc_t, op msg.Op, pairs []kvs.Pair, failed C.pmix_status_t, end func(C.pmix_status_t)) C.pmix_status_t {
	by := processOf(proc)
	theHelper.loop.Post(func() {
		pairs = slices.DeleteFunc(pairs, func(name kvs.Pair) bool { return theHelper.holdUntilAccepted(by, name) })
		theHelper.askAll(by, op, pairs, func(answers []msg.Answer) {
			var status C.pmix_status_t
			for _, answer := range answers {
				status = cmp.Or(status, statusOf(answer.Failure, failed))
			}
			end(status)
		})
	})
	return C.PMIX_SUCCESS
}

func pairsOf(keys **C.char) (pairs []kvs.Pair) {
	for _, key := range stringsOf(keys) {
		pairs = append(pairs, kvs.Pair{Key: key})
	}
	return pairs
}

//export onPublish
func onPublish(proc *C.pmix_proc_t, info *C.pmix_info_t, count C.size_t, callback C.pmix_op_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	entries := entriesOf(info, count)
	persistence, _ := valueOf[int](entries, C.PMIX_PERSISTENCE)
	var pairs []kvs.Pair
	for _, e := range entries {
		if strings.HasPrefix(e.key, "pmix.") { // It is a directive, and not a name.
			continue
		}
		text, ok := pack(e.value, persistence == C.PMIX_PERSIST_FIRST_READ)
		if !ok {
			return C.PMIX_ERR_NOT_SUPPORTED
		}
		pairs = append(pairs, kvs.Pair{Key: e.key, Value: text})
	}
	return changeNames(proc, msg.OpPublish, pairs, C.PMIX_ERR_DUPLICATE_KEY, operation(callback, context))
}

//export onUnpublish
func onUnpublish(proc *C.pmix_proc_t, keys **C.char, directives *C.pmix_info_t, directiveCount C.size_t, callback C.pmix_op_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	return changeNames(proc, msg.OpUnpublish, pairsOf(keys), C.PMIX_ERR_NOT_FOUND, operation(callback, context))
}
