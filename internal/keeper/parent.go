package keeper

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// A Parent is the process that starts keepers. It adopts and kills what a dead keeper leaves. A process has one.
type Parent struct {
	mutex        sync.Mutex   // a sweep runs off the loop
	own          map[int]bool // the keepers and commands that it has started
	spared       map[int]bool // the children that the process had at its start
	sparedGroups map[int]bool // of those children, whose own orphans land here too
}

// NewParent makes this process a subreaper.
func NewParent() (*Parent, error) {
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	p := &Parent{own: map[int]bool{}, spared: map[int]bool{}, sparedGroups: map[int]bool{}}
	if hasChildren() { // as after `x & exec mpiexec`
		for _, earlier := range descendants(os.Getpid(), nil) {
			p.spared[earlier.PID], p.sparedGroups[earlier.Group] = true, true
		}
	}
	return p, nil
}

// Start starts a keeper.
func (p *Parent) Start(loop *ioloop.Loop, listener Listener) (*Keeper, error) {
	orders, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(orders[1])
	notices, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		closeAll(orders[:1])
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(notices[1])

	k := &Keeper{parent: p, loop: loop, listener: listener, socket: notices[0]}
	if k.orders, err = loop.Conn(orders[0], silence{}); err != nil {
		closeAll([]int{orders[0], notices[0]})
		return nil, err
	}
	if k.notices, err = loop.Watch(notices[0], ioloop.Readable, k.readNotices); err != nil {
		k.orders.Close()
		closeAll(notices[:1])
		return nil, err
	}
	if k.pid, k.stderr, err = p.fork(orders[1], notices[1]); err != nil {
		k.orders.Close()
		k.notices.Close()
		return nil, fmt.Errorf("cannot start the keeper from /proc/self/exe: %w", err)
	}
	return k, nil
}

// fork gives the keeper a pipe as its stderr, which is read only when it has died, and so must never block it.
func (p *Parent) fork(orders, notices int) (pid, stderr int, err error) {
	p.mutex.Lock() // so that no other child inherits the sockets
	defer p.mutex.Unlock()
	// The sockets keep their numbers. Putting them in the list would overwrite descriptors that are meant for the ranks.
	for _, fd := range []int{orders, notices} {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0); err != nil {
			return 0, 0, err
		}
	}
	defer unix.CloseOnExec(orders)
	defer unix.CloseOnExec(notices)
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return 0, 0, err
	}
	defer closeAll(pipe[1:])
	args := []string{processName, keeperFlag, strconv.Itoa(orders), strconv.Itoa(notices)}
	pid, err = syscall.ForkExec("/proc/self/exe", args, &syscall.ProcAttr{
		Env:   spec.Env(os.Environ()).With("GOMAXPROCS", strconv.Itoa(processors)),
		Files: []uintptr{0, closedInChild, uintptr(pipe[1])},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		closeAll(pipe[:1])
		return 0, 0, err
	}
	p.own[pid] = true
	return pid, pipe[0], nil
}

// StartCommand starts any other child of this process, such as ssh, and leaves it to the returned function to reap it.
// Any goroutine may call it.
func (p *Parent) StartCommand(command *exec.Cmd) (wait func() error, err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if err := command.Start(); err != nil {
		return nil, err
	}
	p.own[command.Process.Pid] = true
	return func() error {
		err := command.Wait()
		p.mutex.Lock()
		defer p.mutex.Unlock()
		delete(p.own, command.Process.Pid)
		return err
	}, nil
}

// bury waits for a keeper that has closed its socket.
func (p *Parent) bury(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.own, pid)
	return status
}

// sweep kills and reaps the orphans of dead keepers. It blocks.
func (p *Parent) sweep() (survivors Processes) {
	return killUntilGone(func() ([]sys.Process, bool) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		found := descendants(os.Getpid(), func(candidate sys.Process) bool {
			return p.own[candidate.PID] || p.spared[candidate.PID] || p.sparedGroups[candidate.Group]
		})
		for _, orphan := range found {
			_, _ = unix.Wait4(orphan.PID, nil, unix.WNOHANG|unix.WALL, nil) // if it is a child, and dead
		}
		return found, len(found) > 0
	})
}

// HasStrangers reports whether orphans that are none of a keeper's may land here, and so need ReapStrangers.
func (p *Parent) HasStrangers() bool { return os.Getpid() == 1 || len(p.sparedGroups) > 0 }

// ReapStrangers collects the dead children that it has not started itself.
func (p *Parent) ReapStrangers() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, child := range descendants(os.Getpid(), func(candidate sys.Process) bool { return p.own[candidate.PID] }) {
		if pid, _ := unix.Wait4(child.PID, nil, unix.WNOHANG|unix.WALL, nil); pid > 0 {
			delete(p.spared, pid)
		}
	}
}

// silence is the handler of the socket for orders, on which nothing comes back.
type silence struct{}

func (silence) Received(data []byte) int { return len(data) }
func (silence) Closed(error)             {}
