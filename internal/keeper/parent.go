package keeper

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// A Parent is the process that starts keepers. It adopts and kills what a dead keeper leaves. A process has one.
type Parent struct {
	// Supervisor starts every child of this process, so that a sweep does not take one for an orphan.
	Supervisor *sys.Supervisor
	// Held are descriptors that each keeper holds open too, so that their end shows that the ranks are gone.
	Held []int
	// ReusesKeepers is for a process with one loop and many short-lived nodes. The start of a keeper is most of what such a node costs.
	ReusesKeepers bool

	spares  spares
	keepers map[*Keeper]bool // that are not gone
	lease   time.Duration    // the last that was given

	mutex        sync.Mutex   // a sweep runs off the loop
	spared       map[int]bool // the children that the process had at its start
	sparedGroups map[int]bool // of those children, whose own orphans land here too
}

// NewParent makes this process a subreaper.
func NewParent() (*Parent, error) {
	if err := sys.AdoptOrphans(); err != nil {
		return nil, err
	}
	p := &Parent{Supervisor: new(sys.Supervisor), keepers: map[*Keeper]bool{}, spared: map[int]bool{}, sparedGroups: map[int]bool{}}
	if sys.HasChildren() { // as after `x & exec mpiexec`
		for _, earlier := range descendants() {
			p.spared[earlier.PID] = true
			p.sparedGroups[earlier.Group] = true
		}
	}
	return p, nil
}

// Start starts a keeper, or takes one that another node has done with.
func (p *Parent) Start(loop *ioloop.Loop, listener Listener) (*Keeper, error) {
	if k := p.spares.take(listener); k != nil {
		return k, nil
	}
	orders, err := sys.StreamPair()
	if err != nil {
		return nil, err
	}
	defer sys.Close(orders[1])
	notices, err := sys.PacketPair()
	if err != nil {
		sys.Close(orders[0])
		return nil, err
	}
	defer sys.Close(notices[1])

	k := &Keeper{parent: p, loop: loop, listener: listener, notices: sys.PacketReader{Socket: notices[0]}}
	k.orders, err = loop.Conn(orders[0], silence{})
	if err != nil {
		sys.Close(orders[0], notices[0])
		return nil, err
	}
	k.watch, err = loop.Watch(notices[0], ioloop.Readable, k.readNotices)
	if err != nil {
		k.orders.Close()
		sys.Close(notices[0])
		return nil, err
	}
	k.pid, k.stderr, err = p.fork(orders[1], notices[1])
	if err != nil {
		k.orders.Close()
		k.watch.Close()
		return nil, fmt.Errorf("cannot start the keeper from %s: %w", sys.OwnProgram, err)
	}
	p.keepers[k] = true
	if p.lease > 0 {
		k.renew(p.lease)
	}
	return k, nil
}

// Lease has each keeper kill everything below it, unless Lease is called again within that time. A term of 0 sets no limit.
func (p *Parent) Lease(term time.Duration) {
	p.lease = term
	for k := range p.keepers {
		k.renew(term)
	}
}

// fork gives the keeper a pipe as its stderr, which is read only when it has died, and so must never block it.
func (p *Parent) fork(orders, notices int) (pid, stderr int, err error) {
	stderr, theirs, err := sys.NonblockingPipe()
	if err != nil {
		return 0, 0, err
	}
	defer sys.Close(theirs)
	args, passed := []string{processName, keeperFlag}, append([]int{orders, notices}, p.Held...)
	for _, fd := range passed {
		args = append(args, strconv.Itoa(fd))
	}
	// The sockets keep their numbers. Putting them in the list would overwrite descriptors that are meant for the ranks.
	pid, err = p.Supervisor.Fork(sys.OwnProgram, args, &syscall.ProcAttr{
		Env:   spec.Env(os.Environ()).With("GOMAXPROCS", strconv.Itoa(processors)),
		Files: []uintptr{0, closedInChild, uintptr(theirs)},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	}, passed...)
	if err != nil {
		sys.Close(stderr)
		return 0, 0, err
	}
	return pid, stderr, nil
}

// sweep kills and reaps the orphans of dead keepers. It blocks.
func (p *Parent) sweep() (survivors Processes) {
	return killUntilGone(func() ([]sys.Process, bool) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		found, _ := p.Supervisor.ReapOrphans(func(orphan sys.Process) bool { return p.spared[orphan.PID] || p.sparedGroups[orphan.Group] })
		return found, len(found) > 0
	})
}

// HasStrangers reports whether orphans that are none of a keeper's may land here, and so need ReapStrangers.
func (p *Parent) HasStrangers() bool { return os.Getpid() == 1 || len(p.sparedGroups) > 0 }

// ReapStrangers collects the dead children that it has not started itself.
func (p *Parent) ReapStrangers() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	_, reaped := p.Supervisor.ReapOrphans(nil)
	for _, pid := range reaped {
		delete(p.spared, pid)
	}
}

// silence is the handler of the socket for orders, on which nothing comes back.
type silence struct{}

func (silence) Received(data []byte) int { return len(data) }
func (silence) Closed(error)             {}
