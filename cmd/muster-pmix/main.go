//go:build pmix

// Muster-pmix serves PMIx to one node's ranks, by way of OpenPMIx's libpmix. A node starts it; users never do.
//
// It translates and decides nothing: each upcall of the library becomes a report on the link that is its stdin, and the
// job's order ends the upcall. One event loop owns its state, and the library's thread only posts to it.
//
// The upcalls are listed in bridge.c. Each is an exported function here, whose name starts with "on".
package main

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #cgo LDFLAGS: -ldl
// #include "bridge.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// A helper is the state of this process.
type helper struct {
	loop         *ioloop.Loop
	link         *link.Link
	folder, host string
	err          error

	jobNamespace string

	groups          map[string]pmix.Register // by namespace
	peerNamespaces  map[string][]string      // peerNamespaces has those that are registered of each other job.
	endedNamespaces []string                 // endedNamespaces are still registered: see deregisterLater.
	lookups         map[*lookup]bool         // lookups has those that wait.
	heldNames       map[heldName]string      // heldNames has the values that wait for a server: see holdUntilAccepted.
	nodeRanks       int                      // nodeRanks counts the ranks of this node that have been registered.
	lastID          uint64
	answers         map[msg.RequestID]func(msg.Answer)
	barriers        barriers
	afterSync       []func() // afterSync has one function for each Sync that is on its way.
}

// theHelper is global because upcalls carry no context of ours.
var theHelper *helper

func main() {
	if err := serve(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err) // The node quotes this in its own message.
		os.Exit(1)
	}
}

func serve(args []string) error {
	if len(args) != 3 {
		return errors.New("muster-pmix is started by mpiexec, when a rank needs it")
	}
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP) // Ranks that are saving their work still need the helper.
	// If the node is killed, its keeper may remove the folder while the library here still makes files in it.
	defer os.RemoveAll(args[1]) //nolint:errcheck // There is nobody to tell.
	loop, err := ioloop.New()
	if err != nil {
		return err
	}
	toNode, err := link.Open(os.Stdin)
	if err != nil {
		return err
	}
	theHelper = &helper{
		loop: loop, link: toNode, folder: args[1], host: args[2],
		groups: map[string]pmix.Register{}, answers: map[msg.RequestID]func(msg.Answer){},
		peerNamespaces: map[string][]string{}, lookups: map[*lookup]bool{}, heldNames: map[heldName]string{},
		barriers: barriers{link: toNode, waiting: map[msg.BarrierID][]waitingCall{}},
	}
	if err := theHelper.startLibrary(args[0]); err != nil {
		return err
	}
	theHelper.link.Attach(theHelper.loop, pmix.HelperTypes(), theHelper)
	return errors.Join(theHelper.loop.Run(), theHelper.err)
}

func (h *helper) startLibrary(path string) error {
	var memory arena // This is never freed, since the library may keep pointers into it.
	if cause := C.load_library(memory.string(path)); cause != nil {
		return errors.New(C.GoString(cause))
	}
	if err := configureLibrary(); err != nil {
		return err
	}
	// The joins of one host share h.folder, and each library wants one to itself.
	own, err := os.MkdirTemp(h.folder, "server-")
	if err != nil {
		return err
	}
	info, count := memory.infos([]entry{
		{C.PMIX_SERVER_TMPDIR, own}, {C.PMIX_SYSTEM_TMPDIR, own}, {C.PMIX_HOSTNAME, h.host},
		{C.PMIX_SERVER_NSPACE, pmix.ServerName}, {C.PMIX_SERVER_RANK, rank(0)},
		{C.PMIX_SERVER_SHARE_TOPOLOGY, true}, // This spares each rank probing the hardware.
	})
	return check("start", C.start_server(info, count))
}

// configureLibrary sets what libpmix takes only from its environment.
func configureLibrary() error {
	settings := map[string]string{
		"PMIX_MCA_gds": "hash",
		// The topology goes to the ranks as text. Open MPI 5 crashes if it is told of a file that its container does not have.
		"PMIX_MCA_pmix_hwloc_hole_kind": "none",
	}
	// Where hwloc finds nothing, libpmix would not start.
	if system := sys.This(); !system.ShowsTopology() && os.Getenv("HWLOC_SYNTHETIC") == "" && os.Getenv("HWLOC_XMLFILE") == "" {
		cpus, err := system.AllowedCPUs()
		if err != nil {
			return err
		}
		settings["HWLOC_SYNTHETIC"] = fmt.Sprintf("package:1 core:%d pu:1", slices.Max(cpus)+1)
	}
	for name, value := range settings {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

func check(what string, status C.pmix_status_t) error {
	if status == C.PMIX_SUCCESS || status == C.PMIX_OPERATION_SUCCEEDED {
		return nil
	}
	return fmt.Errorf("libpmix cannot %s: %s", what, C.GoString(C.status_text(status)))
}

// Received is part of [link.Handler].
func (h *helper) Received(message any) {
	switch order := message.(type) {
	case pmix.Register:
		h.err = h.register(order)
		if h.err != nil {
			h.loop.Stop()
		}
	case msg.Retire:
		h.retire(order.Group)
	case msg.PeerGroup:
		h.registerPeer(order)
	case msg.ForgetPeer:
		h.forgetPeer(order.Job)
	case msg.Failed:
		h.tellOfDeaths(order)
	case msg.FenceDone:
		h.barriers.done(order)
	case msg.Reopen:
		h.barriers.reportFirst(order.Barrier)
	case msg.Fetch:
		h.fetch(order)
	case msg.Answer:
		if then := h.answers[order.ID]; then != nil {
			delete(h.answers, order.ID)
			then(order)
		}
	case pmix.Sync:
		then := h.afterSync[0]
		h.afterSync = h.afterSync[1:]
		then()
	}
}

// Closed is part of [link.Handler].
func (h *helper) Closed(error) { h.loop.Stop() }

// tell calls then once the node has had the report.
func (h *helper) tell(report msg.Report, then func()) {
	h.link.Send(report)
	h.link.Send(pmix.Sync{})
	h.afterSync = append(h.afterSync, then)
}

// expect returns the ID for a request whose answer is to reach then.
func (h *helper) expect(then func(msg.Answer)) msg.RequestID {
	h.lastID++
	id := msg.RequestID{Service: msg.PMIx, Number: h.lastID}
	h.answers[id] = then
	return id
}

// foreignGroup is the group of a process of another job. The job refuses whatever names it.
const foreignGroup = -1

func (h *helper) procOf(p process) msg.Proc {
	peer, proc := h.peerProcOf(p)
	if peer != "" {
		proc.Group = foreignGroup
	}
	return proc
}
