//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"cmp"
	"strings"
	"time"
	"unsafe"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// The job's names hold text. These prefixes keep what PMIx knows beyond that; a plain port stays as PMI would have it.
const (
	readOncePrefix = "\x00once"
	bytesPrefix    = "\x00bytes"
)

func pack(value any, once bool) (text string, ok bool) {
	if bytes, isBytes := value.([]byte); isBytes {
		value = bytesPrefix + string(bytes)
	}
	text, ok = value.(string)
	if once {
		text = readOncePrefix + text
	}
	return text, ok
}

func unpack(text string) (value any, once bool) {
	text, once = strings.CutPrefix(text, readOncePrefix)
	if bytes, isBytes := strings.CutPrefix(text, bytesPrefix); isBytes {
		return []byte(bytes), once
	}
	return text, once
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

// A lookup that is told to wait asks again and again, which works with a name server too.
type lookup struct {
	by       process
	keys     []kvs.Pair
	deadline time.Time
	pause    time.Duration
	callback C.pmix_lookup_cbfunc_t
	context  unsafe.Pointer
}

//export onLookup
func onLookup(proc *C.pmix_proc_t, keys **C.char, info *C.pmix_info_t, count C.size_t, callback C.pmix_lookup_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	l := &lookup{by: processOf(proc), keys: pairsOf(keys), pause: time.Millisecond, callback: callback, context: context}
	entries := entriesOf(info, count)
	if _, waits := valueOf[int](entries, C.PMIX_WAIT); waits {
		const noLimit = 1 << 30
		seconds, _ := valueOf[int](entries, C.PMIX_TIMEOUT)
		l.deadline = time.Now().Add(time.Duration(cmp.Or(seconds, noLimit)) * time.Second)
	}
	theHelper.loop.Post(l.try)
	return C.PMIX_SUCCESS
}

func (l *lookup) try() { theHelper.askAll(l.by, msg.OpLookup, l.keys, l.answered) }

func (l *lookup) answered(answers []msg.Answer) {
	var memory arena
	defer memory.free()
	found := allocate[C.pmix_pdata_t](&memory, len(answers))[:0]
	var toUnpublish []kvs.Pair
	for i, answer := range answers {
		if answer.Failure != "" {
			continue
		}
		value, once := unpack(answer.Value)
		if once {
			toUnpublish = append(toUnpublish, l.keys[i])
		}
		found = found[:len(found)+1]
		datum := &found[len(found)-1]
		datum.proc = *memory.process(l.by) // The job does not note who has published a name.
		fill(datum.key[:], l.keys[i].Key)
		memory.set(&datum.value, value)
	}
	switch {
	case len(found) < len(answers) && time.Now().Before(l.deadline):
		l.pause = min(2*l.pause, 50*time.Millisecond)
		theHelper.loop.After(l.pause, l.try)
	case len(found) == 0:
		C.end_lookup(l.callback, C.PMIX_ERR_NOT_FOUND, nil, 0, l.context)
	default:
		theHelper.askAll(l.by, msg.OpUnpublish, toUnpublish, func([]msg.Answer) {})
		C.end_lookup(l.callback, C.PMIX_SUCCESS, &found[0], C.size_t(len(found)), l.context)
	}
}
