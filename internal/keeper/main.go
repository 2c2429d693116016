package keeper

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

const (
	processName = "muster-keeper"
	// keeperFlag, and not the name, makes a keeper: an emulator may replace the name, and each keeper would then start one more.
	keeperFlag = "--muster-keeper"
	// processors is its GOMAXPROCS. A forking thread keeps one while it waits, and so for a while do the reader and the reaper.
	processors = maxForkers + 2
)

// Invoked reports whether this process was started as a keeper or as its stub, and so must call Main.
func Invoked() bool { return (len(os.Args) == 4 && os.Args[1] == keeperFlag) || isStub() }

// A keeper is the state of the keeper process.
type keeper struct {
	notices int
	slate   slate
	litter  litter
	starts  chan start
	forkers int
	pending sync.WaitGroup // starts that have been ordered and not yet noticed
	exit    chan Processes // ends Main; it names the survivors

	mutex       sync.Mutex
	changed     sync.Cond // of forks, or of ending
	ids         map[int]ID
	pids        map[ID]int
	forking     map[ID]bool
	forks       int // that have finished, whether or not they worked
	replaceable map[ID]bool
	early       map[int]change // reaped during a fork, and perhaps its child
	ending      bool           // start nothing more
	drained     bool           // ending, and no start is pending
}

// Main is the life of a keeper. It returns its exit status.
func Main() int {
	if isStub() {
		return stub()
	}
	orders, err := takeDescriptor(os.Args[2])
	notices, noticesErr := takeDescriptor(os.Args[3])
	k := &keeper{
		notices: notices, starts: make(chan start, Window), exit: make(chan Processes, 1),
		ids: map[int]ID{}, pids: map[ID]int{}, forking: map[ID]bool{}, replaceable: map[ID]bool{}, early: map[int]change{},
	}
	k.changed.L = &k.mutex
	if err = errors.Join(err, noticesErr); err == nil {
		err = k.prepare()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", processName, err)
		return 1
	}
	go k.reap()
	go k.obey(orders)
	survivors := <-k.exit
	k.litter.removeAll()
	_ = k.notify(newRecord(noticeBye).processes(survivors)) // the node may be gone
	return 0
}

func takeDescriptor(number string) (int, error) {
	fd, err := strconv.Atoi(number)
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFD, unix.FD_CLOEXEC)
	}
	return fd, err
}

func (k *keeper) prepare() (err error) {
	if err := adoptOrphans(); err != nil {
		return err
	}
	if comm, err := unix.Open("/proc/self/comm", unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil { // ps would show "exe"
		_, _ = unix.Write(comm, []byte(processName))
		_ = unix.Close(comm)
	}
	// A signal sent to a whole cgroup must not kill the keeper, and with it ranks that are saving their work. The Go
	// runtime still thinks that it handles these, and so gives a rank the default action, unless nohup had ignored one.
	// signal.Notify would do the same with two more threads, which launch-1 shows.
	for _, s := range []syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM} {
		sys.SwapAction(s, new(sys.IgnoreSignal()))
	}
	k.slate, err = newSlate()
	return err
}

// obey carries out orders until the node is gone, and then kills everything.
func (k *keeper) obey(socket int) {
	orders := bufio.NewReaderSize(os.NewFile(uintptr(socket), "orders"), 16<<10)
	var program Program
	for {
		order, err := readRecord(orders)
		if err != nil {
			k.end(unix.SIGKILL, 0)
			return
		}
		switch kind(order.nextInt()) {
		case orderProgram:
			program = order.nextProgram()
		case orderStart:
			k.enqueue(start{ID(order.nextInt()), program, order.nextRank()})
		case orderSignal:
			k.signalRank(ID(order.nextInt()), order.nextSignal())
		case orderSuspend:
			k.suspend(order.nextBool())
		case orderReserve:
			sys.ReserveThreads(processors + maxForkers - k.forkers + 1)
		case orderLitter:
			k.litter.note(order.nextString(), order.nextBool())
		case orderEnd:
			k.end(order.nextSignal(), time.Duration(order.nextInt())*time.Millisecond)
		case orderRelease:
			k.leave(Processes{})
			return
		}
	}
}

func readRecord(from io.Reader) (record, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	r := make(record, binary.NativeEndian.Uint32(header[:]))
	_, err := io.ReadFull(from, r)
	return r, err
}

func (k *keeper) leave(survivors Processes) {
	select {
	case k.exit <- survivors:
	default: // it is leaving already
	}
}

// notify sends a notice. The descriptors stay the caller's.
func (k *keeper) notify(notice record, fds ...int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	// The limit on descriptors in flight is per user, so other jobs may be using it up for a moment.
	const retries, pause = 5000, 2 * time.Millisecond
	for try := 0; ; try++ {
		err := unix.Sendmsg(k.notices, notice.sealed(), rights, nil, unix.MSG_NOSIGNAL)
		if try == retries || (!errors.Is(err, unix.ETOOMANYREFS) && !errors.Is(err, unix.EINTR)) {
			return err
		}
		time.Sleep(pause)
	}
}

func errnoOf(err error) syscall.Errno {
	errno := unix.EINVAL
	errors.As(err, &errno)
	return errno
}
