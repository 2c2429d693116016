package keeper

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

const (
	processName = "muster-keeper"
	// keeperFlag, and not the name, makes a keeper: an emulator may replace the name, and each keeper would then start one more.
	keeperFlag = "--muster-keeper"
	// processors is the keeper's GOMAXPROCS. A forking thread keeps one while it waits, and so for a while do the reader
	// of orders and the reaper.
	processors = maxForkingThreads + 2
)

// Invoked reports whether this process was started as a keeper, as its stub or as a guard, and so must call Main.
func Invoked() bool { return (len(os.Args) >= 4 && os.Args[1] == keeperFlag) || isStub() || isGuard() }

// A process is the keeper process. It hands each order to the part that carries it out.
type process struct {
	orders   int
	notices  notifier
	forker   forker
	reaper   reaper
	killer   killer
	files    leftoverFiles
	lease    lease
	relay    relay
	unignore []func()       // let the signals in that the keeper ignores
	exit     chan Processes // ends Main, and names the survivors
}

// Main is the life of a keeper. It returns its exit status.
func Main() int {
	if isStub() {
		return stub()
	}
	if isGuard() {
		return guard()
	}
	p, err := newProcess(os.Args[2], os.Args[3], os.Args[4:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", processName, err)
		return 1
	}
	go func() {
		p.reaper.run()
		p.leave(Processes{})
	}()
	go p.obey()
	survivors := <-p.exit
	p.files.removeAll()
	p.notices.bye(survivors)
	return 0
}

// newProcess takes the numbers of the two sockets and of [Parent.Held], and makes this process fit to be a keeper.
func newProcess(ordersNumber, noticesNumber string, held []string) (*process, error) {
	for _, number := range held {
		if _, err := takeDescriptor(number); err != nil {
			return nil, err
		}
	}
	orders, ordersErr := takeDescriptor(ordersNumber)
	socket, noticesErr := takeDescriptor(noticesNumber)
	if err := errors.Join(ordersErr, noticesErr, sys.AdoptOrphans()); err != nil {
		return nil, err
	}
	sys.SetName(processName) // ps would show "exe"
	// A signal sent to a whole cgroup must not kill the keeper, and with it ranks that are saving their work.
	var unignore []func()
	for _, s := range append(sys.StoppingSignals(), unix.SIGQUIT) {
		unignore = append(unignore, sys.IgnoreHereOnly(s))
	}
	common, err := commonDescriptors()
	if err != nil {
		return nil, err
	}
	ranks, notices := newRankTable(), notifier{socket}
	p := &process{
		orders: orders, notices: notices, exit: make(chan Processes, 1), unignore: unignore,
		reaper: reaper{ranks: ranks, notices: notices},
		killer: killer{ranks: ranks, notices: notices},
	}
	p.relay.send = p.killer.signalGroups
	p.lease.expired = func() {
		notices.expired()
		sys.EndInput(orders) // The keeper then takes its node for gone.
	}
	p.forker = forker{ranks: ranks, notices: notices, reaper: p.reaper, common: common, queue: make(chan start, Window)}
	return p, nil
}

func takeDescriptor(number string) (int, error) {
	fd, err := strconv.Atoi(number)
	if err != nil {
		return -1, err
	}
	return fd, sys.Withhold(fd)
}

// obey carries out orders until the node is gone, and then kills everything.
func (p *process) obey() {
	// Go's monitor thread keeps waking while a read blocks, and rests while one waits in the poller. Either kind works.
	_ = unix.SetNonblock(p.orders, true)
	orders := bufio.NewReaderSize(os.NewFile(uintptr(p.orders), "orders"), 16<<10)
	var program Program
	for {
		order, err := readRecord(orders)
		if err != nil {
			p.end(unix.SIGKILL, 0)
			return
		}
		switch kind(order.nextInt()) {
		case orderProgram:
			program = order.nextProgram()
		case orderStart:
			p.forker.enqueue(start{ID(order.nextInt()), program, order.nextRank()})
		case orderSignal:
			p.killer.signalRank(ID(order.nextInt()), order.nextSignal())
		case orderWatch:
			p.watchSignals()
		case orderPassOn:
			p.killer.ranks.pending.Wait()
			p.relay.passOn(order.nextSignal(), Route(order.nextInt()))
		case orderEndPassingOn:
			p.endByPassingOn(order.nextSignal())
		case orderSuspend:
			p.killer.suspend(order.nextBool())
		case orderReserve:
			sys.ReserveThreads(processors + p.forker.threadsToCome() + 1)
		case orderRemove:
			p.remove(order.nextString(), order.nextBool())
		case orderSpare:
			p.files.set(order.nextString(), false)
		case orderEnd:
			p.end(order.nextSignal(), time.Duration(order.nextInt())*time.Millisecond)
		case orderRest:
			p.rest(order.nextSignal(), time.Duration(order.nextInt())*time.Millisecond)
		case orderLease:
			p.lease.renew(time.Duration(order.nextInt()) * time.Millisecond)
		case orderLimits:
			sys.SetLimits(order.nextLimits())
		case orderRelease:
			p.leave(Processes{})
			return
		}
	}
}

func (p *process) watchSignals() {
	p.relay.watch()
	for _, unignore := range p.unignore {
		unignore()
	}
}

func (p *process) endByPassingOn(signal syscall.Signal) {
	if !p.relay.isOwed(signal) {
		signal = 0 // kill(2) sends nothing for it.
	}
	p.end(signal, 0)
}

func (p *process) remove(pattern string, now bool) {
	p.files.set(pattern, !now)
	if now {
		removeMatching(pattern)
	}
}

// end leaves it to the reaper to see that all is gone. Only what survives SIGKILL has the keeper leave sooner.
func (p *process) end(signal syscall.Signal, settle time.Duration) {
	if signal == unix.SIGKILL {
		p.leave(p.killer.killAll())
	} else {
		p.killer.signalAll(signal, settle)
	}
}

// rest is for when the node has heard the end of every rank.
func (p *process) rest(signal syscall.Signal, settle time.Duration) {
	p.killer.ranks.pending.Wait()
	if sys.HasChildren() {
		p.end(signal, settle)
		return
	}
	p.files.removeAll()
	p.notices.rests()
}

func (p *process) leave(survivors Processes) {
	select {
	case p.exit <- survivors:
	default: // it is leaving already
	}
}
