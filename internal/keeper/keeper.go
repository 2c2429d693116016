package keeper

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/spec"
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
	// Died says that the keeper has ended without an order to. Its ranks die with it, and Gone follows when the rest are killed.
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
	notices  sys.PacketReader
	watch    *ioloop.Watch // of notices
	stderr   int

	program  *Program // the last that was sent
	files    leftoverFiles
	service  service
	outcome  Outcome
	saidBye  bool
	closed   bool
	watchdog *ioloop.Timer // kills a keeper that does not obey End with SIGKILL
}

// PID returns the keeper's process id. All that its ranks start is below it.
func (k *Keeper) PID() int { return k.pid }

func (k *Keeper) order(order record) {
	values := order[headerSize:]
	k.service.ordered(kind(values.nextInt()))
	k.orders.Write(order.sealed())
}

// Start orders a rank. Started or StartFailed follows, unless End comes first.
func (k *Keeper) Start(id ID, program *Program, own Rank) {
	if program != k.program {
		k.program = program
		k.service.isSpent = k.service.isSpent || program.IgnoresSIGPIPE
		k.order(newRecord(orderProgram).program(*program))
	}
	k.order(newRecord(orderStart).int(int(id)).rank(own))
}

// Signal signals the process group of a rank that has started.
func (k *Keeper) Signal(id ID, signal syscall.Signal) {
	k.order(newRecord(orderSignal).int(int(id)).int(int(signal)))
}

// WatchSignals is for a node whose ranks may get a signal from Slurm that also comes to be passed on.
func (k *Keeper) WatchSignals() { k.order(newRecord(orderWatch)) }

// PassOn gives every rank's process group a signal that was sent to the job.
func (k *Keeper) PassOn(signal syscall.Signal, route Route) {
	k.order(newRecord(orderPassOn).int(int(signal)).int(int(route)))
}

// EndByPassingOn is [Keeper.End] with a signal that was sent to the job.
func (k *Keeper) EndByPassingOn(signal syscall.Signal) {
	k.order(newRecord(orderEndPassingOn).int(int(signal)))
}

// Suspend stops every process below the keeper, or lets them run again.
func (k *Keeper) Suspend(suspended bool) {
	k.order(newRecord(orderSuspend).bool(suspended))
}

// ReserveThreads has the keeper call [sys.ReserveThreads] before it carries out any later order.
func (k *Keeper) ReserveThreads() {
	k.order(newRecord(orderReserve))
}

// SetLimits is for the ranks that are ordered from now on.
func (k *Keeper) SetLimits(limits spec.Limits) {
	k.order(newRecord(orderLimits).limits(limits))
}

// Remove has the files and folders that match a [filepath.Glob] pattern removed: now, or else when all ranks are gone.
func (k *Keeper) Remove(pattern string, now bool) {
	k.files.set(pattern, !now)
	k.order(newRecord(orderRemove).string(pattern).bool(now))
}

// Spare takes back a [Keeper.Remove] for the end.
func (k *Keeper) Spare(pattern string) {
	k.files.set(pattern, false)
	k.order(newRecord(orderSpare).string(pattern))
}

// End signals every process below the keeper that is still there after settle. The keeper leaves when they all have, or under
// [Parent.ReusesKeepers] it may go on to another node. Either way it is not to be used after [Listener.Gone].
func (k *Keeper) End(signal syscall.Signal, settle time.Duration) {
	order := orderEnd
	if k.parent.ReusesKeepers && k.service.mayRest() && signal != unix.SIGKILL {
		order = orderRest
	}
	k.order(newRecord(order).int(int(signal)).int(int(settle.Milliseconds())))
	if signal == unix.SIGKILL && k.watchdog == nil && !k.closed { // someone may have stopped the keeper itself
		_ = sys.Kill(k.pid, unix.SIGCONT)
		k.watchdog = k.loop.After(2*killPatience, func() { _ = sys.Kill(k.pid, unix.SIGKILL) })
	}
}

// Release has the keeper leave, and spare whatever the ranks left running.
func (k *Keeper) Release() {
	k.order(newRecord(orderRelease))
}

func (k *Keeper) renew(term time.Duration) {
	k.orders.Write(newRecord(orderLease).int(int(term.Milliseconds())).sealed())
}

func (k *Keeper) readNotices(ioloop.Events) {
	for range 4 * Window { // then the other descriptors have their turn
		packet, err := k.notices.Read()
		if errors.Is(err, unix.EAGAIN) {
			return
		}
		if err != nil {
			k.close()
			return
		}
		k.dispatch(packet)
	}
}

func (k *Keeper) dispatch(packet sys.Packet) {
	notice := record(packet.Data[headerSize:])
	switch kind(notice.nextInt()) {
	case noticeStarted:
		k.started(notice, packet)
	case noticeFailed:
		k.service.unended--
		k.listener.StartFailed(ID(notice.nextInt()), syscall.Errno(notice.nextInt()))
	case noticeChanged:
		k.changed(notice)
	case noticeLeftovers:
		k.outcome.Leftovers = notice.nextProcesses()
	case noticeRests:
		k.rested()
	case noticeExpired:
		k.service.isSpent = true
		k.listener.Died(errors.New("the keeper has killed the ranks, since the agent was stopped or starved for longer than -host-timeout"))
	case noticeBye:
		k.outcome.Survivors = notice.nextProcesses()
		k.saidBye = true
	}
}

func (k *Keeper) started(notice record, packet sys.Packet) {
	id := ID(notice.nextInt())
	pid := notice.nextInt()
	if packet.LostFDs {
		sys.Close(packet.FDs...)
		k.Signal(id, unix.SIGKILL)
		k.listener.StartFailed(id, unix.EMFILE)
		return
	}
	files := noFiles()
	files.Terminal = notice.nextBool()
	for i, file := range notice.nextInts() {
		files.FDs[file] = packet.FDs[i]
	}
	k.listener.Started(id, pid, files)
}

func (k *Keeper) changed(notice record) {
	id := ID(notice.nextInt())
	status := unix.WaitStatus(notice.nextInt())
	if status.Stopped() {
		k.listener.Stopped(id, status.StopSignal())
		return
	}
	k.service.unended--
	k.listener.Exited(id, status, Usage{CPU: time.Duration(notice.nextInt()) * time.Microsecond, PeakMemory: int64(notice.nextInt())})
}

func (k *Keeper) rested() {
	if k.service.isSpent { // by an order that has crossed the notice
		k.End(unix.SIGKILL, 0)
		return
	}
	node := k.listener
	k.program, k.files = nil, leftoverFiles{}
	k.parent.spares.add(k)
	node.Gone(Outcome{})
}

func (k *Keeper) close() {
	k.closed = true
	delete(k.parent.keepers, k)
	k.watchdog.Stop()
	k.orders.Close()
	k.watch.Close()
	status := k.parent.Supervisor.Reap(k.pid) // it has closed its files, so it is all but gone
	defer sys.Close(k.stderr)
	if k.saidBye {
		k.listener.Gone(k.outcome)
		return
	}
	k.listener.Died(k.causeOfDeath(status))
	go func() {
		survivors := k.parent.sweep()
		k.files.removeAll()
		k.loop.Post(func() { k.listener.Gone(Outcome{Survivors: survivors}) })
	}()
}

func (k *Keeper) causeOfDeath(status unix.WaitStatus) error {
	said := sys.LeftInPipe(k.stderr)
	if len(said) > 0 {
		var tail sys.StderrTail
		_, _ = tail.Write(said)
		if tail.LacksThreads() {
			return fmt.Errorf("the keeper could not start a thread: %w", unix.EAGAIN)
		}
		_, _ = os.Stderr.Write(said) // any other crash is a bug, and its report needs this
	}
	if status.Signaled() {
		return fmt.Errorf("the keeper (pid %d) was killed by %s", k.pid, unix.SignalName(status.Signal()))
	}
	return fmt.Errorf("the keeper (pid %d) exited with status %d", k.pid, status.ExitStatus())
}
