package node

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/sys"
)

const (
	// spareDescriptors are for reading and writing files, and for callers at the port.
	spareDescriptors = 12 + spareCallers
	// firstTableSize is how many descriptors a process has room for at its start.
	firstTableSize = 64
	// ampleProcesses is a limit on processes that a small job does not reach at once.
	ampleProcesses = 4096
)

// A budget keeps count of a process's descriptors, since running out of them shows only after a rank has been forked.
type budget struct {
	fixed    int // held for other things than ranks; 0 until counted
	reserved int
	room     int // in the kernel's table
}

func (b *budget) begin() {
	if b.fixed == 0 {
		b.fixed, b.room = sys.CountDescriptors()+spareDescriptors, firstTableSize
	}
}

// reserve sets descriptors aside for some ranks. The other nodes of this process may be about to ask for the rest.
func (b *budget) reserve(descriptors, ranks, neighbors int) error {
	need := b.fixed + max(b.reserved+descriptors, descriptors/ranks*neighbors)
	if usable, hard := sys.DescriptorLimit(); need > usable {
		return fmt.Errorf("%d ranks need %d open files or more, and the limit is %d (ulimit -Hn)", neighbors, need+1, hard)
	}
	b.reserved += descriptors
	if need-spareDescriptors > b.room {
		b.room = need
		go sys.GrowDescriptorTable(need)
	}
	return nil
}

// screen refuses a hopeless number of ranks, before anything is spent on each.
func (b *budget) screen(ranks int) error {
	const usual = 3
	if usable, _ := sys.DescriptorLimit(); ranks > usable {
		return b.reserve(usual*ranks, ranks, ranks)
	}
	return nil
}

func (b *budget) take(descriptors int)    { b.reserved += descriptors }
func (b *budget) release(descriptors int) { b.reserved -= descriptors }

// connectionCount counts PMI's descriptor, and the relay's two for a rank that is sure to use it.
func (r *rank) connectionCount() int {
	if offer := r.offer(); offer != nil && offer.Need > program.MaybeOpenMPI {
		return 3
	}
	return 1
}

// streamCount returns how many other descriptors a rank may come with.
func (r *rank) streamCount() int {
	count := 2
	if r.node.mergesStderr(r.group) {
		count--
	}
	switch r.node.stdinOf(r) {
	case keeper.PipedInput:
		count++
	case keeper.TypedInput, keeper.ControllingInput:
		count += 2
	}
	return count
}

// reserveThreads guards against the ranks' using up the limit on processes. That takes a tenth of the time of the
// smallest jobs, so those that are far from the limit put it off, and have mostly ended by then.
func (n *Node) reserveThreads(ranks int) {
	const fewRanks, soon = 32, 100 * time.Millisecond
	reserve := func() {
		if !n.hasThreads && n.keeper != nil {
			n.hasThreads = true
			n.keeper.ReserveThreads()
			n.ownThreads.Do(func() { sys.ReserveThreads(n.Threads) })
		}
	}
	if ranks > fewRanks || n.ProcessLimit < ampleProcesses {
		reserve()
	} else if !n.hasThreads {
		n.IO.After(soon, reserve)
	}
}

// ReserveLoginThreads is for a process that starts other hosts, and may have no ranks of its own.
func (p *Process) ReserveLoginThreads() {
	const forLogins = 3 // one forks them, and others wait for those that end
	if p.ProcessLimit < ampleProcesses {
		sys.ReserveThreads(p.Threads + forLogins)
	}
}

// limitBehind names the system's limit that has caused err, with its value, or returns "".
func (p *Process) limitBehind(err error) string {
	switch {
	case errors.Is(err, unix.EAGAIN):
		return p.System.ProcessLimit().String()
	// A fork gives EBADF when a descriptor that the caller passed is so high that there is no number above it.
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.EBADF), errors.Is(err, unix.ETOOMANYREFS):
		_, hard := sys.DescriptorLimit()
		return fmt.Sprintf("the limit of %d open files (ulimit -Hn)", hard)
	case errors.Is(err, unix.ENFILE):
		return fmt.Sprintf("the system's limit of %d open files (fs.file-max)", p.System.FileLimit())
	}
	return ""
}
