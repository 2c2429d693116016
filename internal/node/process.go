package node

import (
	"fmt"
	"os"
	"runtime"
	"strconv"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// closeOuterConnection keeps the ranks from inheriting the PMI connection of a job that mpiexec is itself a rank of.
func closeOuterConnection() {
	if fd, err := strconv.Atoi(os.Getenv("PMI_FD")); err == nil {
		sys.WithholdSocket(fd)
	}
}

// checkDescriptorLimit refuses a limit under which the Go runtime might crash for want of two for its own poller.
func checkDescriptorLimit() error {
	const least = 16
	if _, hard := sys.DescriptorLimit(); hard < least {
		return fmt.Errorf("the limit of %d open files (ulimit -Hn) is too low to start anything", hard)
	}
	return nil
}

// boundThreads returns how many threads this process can have busy at once, and the limit on processes. It refuses a
// limit under which the Go runtime would crash.
func boundThreads(system sys.System, others int) (threads, limit int, err error) {
	const (
		processors = 2  // one for the loop, and one for the rest
		blocking   = 3  // the loop's wait, a look at the ranks' processes, and a sweep or the growth of the descriptor table
		least      = 32 // for this process and a keeper, and a few ranks
	)
	lowest := system.ProcessLimit()
	if lowest.Value < least {
		return 0, 0, fmt.Errorf("%v is too low: Muster needs %d, since threads count too", lowest, least)
	}
	if runtime.GOMAXPROCS(0) > processors {
		runtime.GOMAXPROCS(processors)
	}
	return processors + blocking + others, lowest.Value, nil
}

// NewProcess returns what the nodes of this process share, given how many threads its other work may block. The caller closes its loop.
func NewProcess(otherThreads int) (process *Process, err error) {
	if err := checkDescriptorLimit(); err != nil {
		return nil, err
	}
	closeOuterConnection()
	process = &Process{System: sys.This(), MaxBytes: spec.MaxStoredBytes}
	if process.Threads, process.ProcessLimit, err = boundThreads(process.System, otherThreads); err != nil {
		return nil, err
	}
	if process.Parent, err = keeper.NewParent(); err != nil {
		return nil, err
	}
	if process.Hostname, err = os.Hostname(); err != nil {
		return nil, err
	}
	process.IO, err = ioloop.New()
	process.Loop = loop.Over(process.IO)
	return process, err
}
