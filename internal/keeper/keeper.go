package keeper

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// Window is how many starts a node may have ordered and not yet heard of. It bounds the descriptors in flight.
const Window = 16

// A Listener hears from a keeper.
type Listener interface {
	// Started hands over the files.
	Started(id ID, pid int, files Files)
	StartFailed(id ID, errno syscall.Errno)
	Exited(id ID, status unix.WaitStatus, usage Usage)
	// Stopped says that a rank has been stopped for using the terminal.
	Stopped(id ID, signal syscall.Signal)
	// Died says that the keeper has ended unbidden. Its ranks die with it, and Gone follows when the rest are killed.
	Died(err error)
	// Gone is the last call.
	Gone(outcome Outcome)
}

// An Outcome is what a keeper found at its end.
type Outcome struct {
	Leftovers Processes // that were there at the first End
	Survivors Processes // of SIGKILL
}

// A Keeper is a node's handle on its keeper. Orders to one that is gone do nothing.
type Keeper struct {
	parent   *Parent
	loop     *ioloop.Loop
	listener Listener
	pid      int
	orders   *ioloop.Conn
	socket   int
	notices  *ioloop.Watch
	stderr   int

	program  *Program // the last that was sent
	litter   litter
	outcome  Outcome
	saidBye  bool
	closed   bool
	watchdog *ioloop.Timer
	packet   [256]byte
	rights   [64]byte
}

// PID returns the keeper's process id. All that its ranks start is below it.
func (k *Keeper) PID() int { return k.pid }

// Start orders a rank. Started or StartFailed follows, unless End comes first.
func (k *Keeper) Start(id ID, program *Program, own Rank) {
	if program != k.program {
		k.program = program
		k.orders.Write(newRecord(orderProgram).program(*program).sealed())
	}
	k.orders.Write(newRecord(orderStart).int(int(id)).rank(own).sealed())
}

// Signal signals the process group of a rank that has started.
func (k *Keeper) Signal(id ID, signal syscall.Signal) {
	k.orders.Write(newRecord(orderSignal).int(int(id)).int(int(signal)).sealed())
}

// Suspend stops every process below the keeper, or lets them run again.
func (k *Keeper) Suspend(suspended bool) {
	k.orders.Write(newRecord(orderSuspend).bool(suspended).sealed())
}

// ReserveThreads has the keeper call [sys.ReserveThreads] before it carries out any later order.
func (k *Keeper) ReserveThreads() {
	k.orders.Write(newRecord(orderReserve).sealed())
}

// Remove has the files and folders that match a [filepath.Glob] pattern removed: now, or else when all ranks are gone.
func (k *Keeper) Remove(pattern string, now bool) {
	k.litter.set(pattern, !now)
	k.orders.Write(newRecord(orderLitter).string(pattern).bool(now).sealed())
}

// End signals every process below the keeper that is still there after settle. The keeper leaves when they all have.
func (k *Keeper) End(signal syscall.Signal, settle time.Duration) {
	k.orders.Write(newRecord(orderEnd).int(int(signal)).int(int(settle.Milliseconds())).sealed())
	if signal == unix.SIGKILL && k.watchdog == nil && !k.closed { // someone may have stopped the keeper itself
		_ = unix.Kill(k.pid, unix.SIGCONT)
		k.watchdog = k.loop.After(2*killPatience, func() { _ = unix.Kill(k.pid, unix.SIGKILL) })
	}
}

// Release has the keeper leave, and spare whatever the ranks left running.
func (k *Keeper) Release() {
	k.orders.Write(newRecord(orderRelease).sealed())
}

func (k *Keeper) readNotices(ioloop.Events) {
	for range 4 * Window { // then the other descriptors have their turn
		n, rightsLength, flags, _, err := unix.Recvmsg(k.socket, k.packet[:], k.rights[:], unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EAGAIN) {
			return
		} else if err != nil || n == 0 {
			k.close()
			return
		}
		k.dispatch(k.packet[headerSize:n], parseRights(k.rights[:rightsLength]), flags&unix.MSG_CTRUNC != 0)
	}
}

func parseRights(control []byte) []int {
	messages, _ := unix.ParseSocketControlMessage(control) // the kernel wrote them
	if len(messages) == 0 {
		return nil
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	return fds
}

func (k *Keeper) dispatch(notice record, fds []int, truncated bool) {
	switch kind(notice.nextInt()) {
	case noticeStarted:
		id, pid := ID(notice.nextInt()), notice.nextInt()
		if truncated { // the only sign that this process is out of descriptors
			closeAll(fds)
			k.Signal(id, unix.SIGKILL)
			k.listener.StartFailed(id, unix.EMFILE)
			return
		}
		files := noFiles()
		files.Terminal = notice.nextBool()
		for i, file := range notice.nextInts() {
			files.FDs[file] = fds[i]
		}
		k.listener.Started(id, pid, files)
	case noticeFailed:
		k.listener.StartFailed(ID(notice.nextInt()), syscall.Errno(notice.nextInt()))
	case noticeChanged:
		if id, status := ID(notice.nextInt()), unix.WaitStatus(notice.nextInt()); status.Stopped() {
			k.listener.Stopped(id, status.StopSignal())
		} else {
			k.listener.Exited(id, status, Usage{time.Duration(notice.nextInt()) * time.Microsecond, int64(notice.nextInt())})
		}
	case noticeLeftovers:
		k.outcome.Leftovers = notice.nextProcesses()
	case noticeBye:
		k.outcome.Survivors, k.saidBye = notice.nextProcesses(), true
	}
}

func (k *Keeper) close() {
	k.closed = true
	k.watchdog.Stop()
	k.orders.Close()
	k.notices.Close()
	status := k.parent.Helpers.Reap(k.pid) // it has closed its files, so it is all but gone
	defer unix.Close(k.stderr)
	if k.saidBye {
		k.listener.Gone(k.outcome)
		return
	}
	k.listener.Died(k.causeOfDeath(status))
	go func() {
		survivors := k.parent.sweep()
		k.litter.removeAll()
		k.loop.Post(func() { k.listener.Gone(Outcome{Survivors: survivors}) })
	}()
}

func (k *Keeper) causeOfDeath(status unix.WaitStatus) error {
	said := make([]byte, 64<<10) // what a pipe holds
	if n, _ := unix.Read(k.stderr, said); n > 0 {
		var tail sys.StderrTail
		_, _ = tail.Write(said[:n])
		if tail.LacksThreads() {
			return fmt.Errorf("the keeper could not start a thread: %w", unix.EAGAIN)
		}
		_, _ = os.Stderr.Write(said[:n]) // any other crash is a bug, and its report needs this
	}
	if status.Signaled() {
		return fmt.Errorf("the keeper (pid %d) was killed by %s", k.pid, unix.SignalName(status.Signal()))
	}
	return fmt.Errorf("the keeper (pid %d) exited with status %d", k.pid, status.ExitStatus())
}
