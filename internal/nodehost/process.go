// Package nodehost makes this process able to hold real nodes, and is the one place where a node is wired to its source and
// its services. mpiexec, its agents, pmiserv -n and pmiserv join all use it.
//
// Everything here belongs to the event loop.
package nodehost

import (
	"os"
	"runtime"
	"strconv"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/node/forked"
	"github.com/muster/muster/internal/pmiserver"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// A Process is what the nodes of one process share.
type Process struct {
	IO       *ioloop.Loop
	Loop     loop.Loop
	Parent   *keeper.Parent
	Threads  *limits.Threads
	System   sys.System
	Hostname string

	// These may be changed before the first node is made.
	IsAgent  bool
	MaxBytes int // of keys and values that a node stores

	files       loop.Queue
	descriptors limits.Budget
	oomKills    forked.OOMKills
	topology    pmiserver.Topology
}

// NewProcess takes how many threads the process's other work may block. The caller closes the loop.
func NewProcess(otherThreads int) (*Process, error) {
	if err := limits.CheckDescriptors(); err != nil {
		return nil, err
	}
	withholdOuterConnection()
	p := &Process{System: sys.This(), MaxBytes: spec.MaxStoredBytes}
	var err error
	p.Threads, err = limits.BoundThreads(p.System, otherThreads)
	if err != nil {
		return nil, err
	}
	p.Parent, err = keeper.NewParent()
	if err != nil {
		return nil, err
	}
	p.topology.Supervisor = p.Parent.Supervisor
	p.Hostname, err = os.Hostname()
	if err != nil {
		return nil, err
	}
	p.IO, err = ioloop.New()
	if err != nil {
		return nil, err
	}
	p.Loop = loop.Over(p.IO)
	p.files.Loop = p.Loop
	return p, nil
}

// SuitToLinks is for a process whose work comes by links, in short bursts. Each message passes from a reader to the loop and on
// to a writer. On one processor, with the loop in Go's poller, that wakes no other thread. The benchmark's pool shows the gain.
func (p *Process) SuitToLinks() {
	p.IO.SleepInRuntime()
	runtime.GOMAXPROCS(1)
}

// OpenAccount returns a part of the process's budget of descriptors.
func (p *Process) OpenAccount() *limits.Account { return p.descriptors.Open() }

// withholdOuterConnection keeps the ranks from inheriting the PMI connection of a job that mpiexec is itself a rank of.
func withholdOuterConnection() {
	if fd, err := strconv.Atoi(os.Getenv("PMI_FD")); err == nil {
		sys.WithholdSocket(fd)
	}
}
