//go:build pmix

package main

// #include "bridge.h"
import "C"

import (
	"cmp"
	"runtime/cgo"
	"slices"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/names"
	"github.com/muster/muster/internal/pmix"
)

// tellOfDeaths sends the ranks here the events that Open MPI's fault tolerance waits for.
func (h *helper) tellOfDeaths(order msg.Failed) {
	namespace := pmix.Namespace(cmp.Or(order.Job, h.jobNamespace), order.Group)
	for _, number := range order.Ranks {
		memory := new(arena)
		// An Open MPI without fault tolerance has only a default handler, which aborts. That is better than to wait for ever.
		info, count := memory.infos([]entry{{C.PMIX_EVENT_AFFECTED_PROC, process{namespace, rank(number)}}})
		handle := C.uintptr_t(cgo.NewHandle(memory))
		if C.notify_death(memory.process(process{pmix.ServerName, 0}), info, count, handle) != C.PMIX_SUCCESS {
			onReleased(handle)
		}
	}
	for l := range h.lookups {
		if h.mayWaitFor(l.keys[0].Key, order) {
			l.giveUp()
		}
	}
}

// mayWaitFor reports whether one of the dead was to publish a name, as a part of connecting.
func (h *helper) mayWaitFor(service string, dead msg.Failed) bool {
	for _, group := range h.groups {
		if group.ParentPort != "" && names.IsAtPort(service, group.ParentPort) {
			isSpawner := group.Spawner.Group == dead.Group && slices.Contains(dead.Ranks, group.Spawner.Rank)
			return dead.Job == "" && (group.Group == dead.Group || isSpawner)
		}
	}
	// The first name of a side may come from any job, and only the later ones from a job that is connected.
	return dead.Job != "" && !strings.HasSuffix(service, names.AcceptSuffix) && !strings.HasSuffix(service, names.ConnectSuffix)
}
