//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/names"
	"github.com/muster/muster/kvs"
)

// A lookup that is told to wait asks again and again, which works with a name server too.
type lookup struct {
	by       process
	keys     []kvs.Pair
	found    map[string]string
	deadline time.Time
	pause    time.Duration
	callback C.pmix_lookup_cbfunc_t
	context  unsafe.Pointer
}

//export onLookup
func onLookup(proc *C.pmix_proc_t, keys **C.char, info *C.pmix_info_t, count C.size_t, callback C.pmix_lookup_cbfunc_t, context unsafe.Pointer) C.pmix_status_t {
	l := &lookup{by: processOf(proc), keys: pairsOf(keys), found: map[string]string{}, pause: time.Millisecond, callback: callback, context: context}
	entries := entriesOf(info, count)
	if _, waits := valueOf[int](entries, C.PMIX_WAIT); waits {
		const noLimit = 1 << 30
		seconds, _ := valueOf[int](entries, C.PMIX_TIMEOUT)
		l.deadline = time.Now().Add(time.Duration(cmp.Or(seconds, noLimit)) * time.Second)
	}
	theHelper.loop.Post(l.try)
	return C.PMIX_SUCCESS
}

func (l *lookup) try() {
	if len(l.keys) > 0 {
		theHelper.lookups[l] = true
	}
	missing := slices.DeleteFunc(slices.Clone(l.keys), func(key kvs.Pair) bool {
		_, isFound := l.found[key.Key]
		return isFound
	})
	theHelper.askAll(l.by, msg.OpLookup, missing, func(answers []msg.Answer) { l.answered(missing, answers) })
}

// giveUp makes the next answer the last.
func (l *lookup) giveUp() { l.deadline = time.Time{} }

// answered keeps what has been found, since a name that is read once is gone by now.
func (l *lookup) answered(asked []kvs.Pair, answers []msg.Answer) {
	isComplete := true
	for i, answer := range answers {
		if answer.Failure == "" {
			l.found[asked[i].Key] = answer.Value
			continue
		}
		isComplete = false
		if answer.Failure == msg.PeerGone || answer.Failure == msg.NoNameServer {
			l.giveUp()
		}
	}
	if !isComplete && time.Now().Before(l.deadline) {
		l.pause = min(2*l.pause, 50*time.Millisecond)
		theHelper.loop.After(l.pause, l.try)
		return
	}
	l.end()
}

func (l *lookup) end() {
	delete(theHelper.lookups, l)
	var memory arena
	defer memory.free()
	data := allocate[C.pmix_pdata_t](&memory, len(l.keys))[:0]
	for _, key := range l.keys {
		text, isFound := l.found[key.Key]
		theHelper.releaseHeldName(l.by, key.Key, isFound)
		if !isFound {
			continue
		}
		data = data[:len(data)+1]
		datum := &data[len(data)-1]
		datum.proc = *memory.process(l.by) // The job does not note who has published a name.
		fill(datum.key[:], key.Key)
		memory.set(&datum.value, unpack(text))
	}
	if len(data) == 0 {
		C.end_lookup(l.callback, C.PMIX_ERR_NOT_FOUND, nil, 0, l.context)
	} else {
		C.end_lookup(l.callback, C.PMIX_SUCCESS, &data[0], C.size_t(len(data)), l.context)
	}
}

// A heldName is the first name of a rank that connects to a port.
type heldName struct {
	by   process
	port string
}

// holdUntilAccepted reports whether a name is of that kind, and if so keeps it back. Several clients may connect to one port
// at once, and all use the same name. So each publishes it only when it has been the one to read the server's.
func (h *helper) holdUntilAccepted(by process, name kvs.Pair) bool {
	port, isConnect := strings.CutSuffix(name.Key, names.ConnectSuffix)
	if !isConnect || !strings.HasPrefix(name.Value, names.ReadOnce) {
		return false
	}
	h.heldNames[heldName{by, port}] = name.Value
	return true
}

// releaseHeldName is for the end of a lookup.
func (h *helper) releaseHeldName(by process, service string, isFound bool) {
	port, isAccept := strings.CutSuffix(service, names.AcceptSuffix)
	value, isHeld := h.heldNames[heldName{by, port}]
	if !isAccept || !isHeld {
		return
	}
	delete(h.heldNames, heldName{by, port})
	if isFound {
		h.askAll(by, msg.OpPublish, []kvs.Pair{{Key: port + names.ConnectSuffix, Value: value}}, func([]msg.Answer) {})
	}
}
