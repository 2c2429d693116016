package keeper

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// A slate is the descriptors that every rank starts with.
type slate struct {
	table []uintptr // by the number that the rank sees
	pmi   int       // the number of PMI_FD
}

const closedInChild = ^uintptr(0)

func newSlate() (slate, error) {
	passed, err := passedDescriptors()
	if err != nil {
		return slate{}, err
	}
	// Scripts take 3 to 6 for themselves, and a POSIX shell cannot name one above 9.
	s := slate{pmi: 7}
	for slices.Contains(passed, s.pmi) {
		s.pmi++
	}
	// ForkExec overwrites the numbers just above its list, so the list has to reach the last one that is to be kept.
	s.table = slices.Repeat([]uintptr{closedInChild}, slices.Max(append(passed, s.pmi))+1)
	for _, fd := range passed {
		s.table[fd] = uintptr(fd)
	}
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return slate{}, &os.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	s.table[unix.Stdin] = uintptr(null)
	return s, nil
}

// passedDescriptors returns those above 2 that the caller of mpiexec passed, such as make's jobserver.
func passedDescriptors() ([]int, error) {
	open, err := sys.NumbersIn("/proc/self/fd")
	return slices.DeleteFunc(open, func(fd int) bool {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		return fd <= 2 || err != nil || flags&unix.FD_CLOEXEC != 0
	}), err
}

// A wiring is the descriptors of one rank. Its caller closes both kinds of ends, whether or not the rank starts.
type wiring struct {
	slate
	rankEnds []int
	nodeEnds []int
	files    []int // the File of each of nodeEnds
	master   int   // of its terminal, or -1
}

func (s slate) newWiring() *wiring {
	s.table = slices.Clone(s.table)
	return &wiring{slate: s, master: -1}
}

func (w *wiring) connect(p Program, own Rank) error {
	typed := own.Stdin == TypedInput || own.Stdin == ControllingInput
	slave := -1
	if typed || p.Terminal {
		w.master, slave = openTerminal(own)
	}
	if slave >= 0 {
		w.rankEnds = append(w.rankEnds, slave)
	}
	var errs [4]error
	switch {
	case own.Stdin == InheritedInput:
		w.table[unix.Stdin] = uintptr(unix.Stdin)
	case typed && slave >= 0:
		w.join(unix.Stdin, slave, Stdin, w.master)
	case own.Stdin != NoInput:
		errs[0] = w.pipe(unix.Stdin, Stdin)
	}
	if p.Terminal && slave >= 0 {
		w.join(unix.Stdout, slave, Stdout, w.master)
	} else if errs[1] = w.pipe(unix.Stdout, Stdout); slave >= 0 {
		w.join(unix.Stdin, slave, Screen, w.master)
	}
	if w.table[unix.Stderr] = w.table[unix.Stdout]; !p.MergeStderr {
		errs[2] = w.pipe(unix.Stderr, Stderr)
	}
	if p.PMISocket {
		errs[3] = w.socket()
	}
	return errors.Join(errs[:]...)
}

func (w *wiring) join(number, rankEnd int, file File, nodeEnd int) {
	w.table[number], w.nodeEnds, w.files = uintptr(rankEnd), append(w.nodeEnds, nodeEnd), append(w.files, int(file))
}

func (w *wiring) pipe(number int, file File) error {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	nodeEnd, rankEnd := ends[0], ends[1]
	if number == unix.Stdin {
		nodeEnd, rankEnd = rankEnd, nodeEnd
	}
	w.rankEnds = append(w.rankEnds, rankEnd)
	w.join(number, rankEnd, file, nodeEnd)
	_, err := unix.FcntlInt(uintptr(nodeEnd), unix.F_SETFL, unix.O_NONBLOCK)
	return err
}

func (w *wiring) socket() error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		w.rankEnds = append(w.rankEnds, ends[0])
		w.join(w.pmi, ends[0], PMI, ends[1])
	}
	return err
}

// openTerminal returns -1 twice if there is none to be had.
func openTerminal(own Rank) (master, slave int) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return -1, -1
	}
	settings, err := unix.IoctlGetTermios(master, unix.TCGETS)
	if err == nil {
		settings.Oflag &^= unix.OPOST // bytes pass unchanged; the real terminal adds the carriage returns
		settings.Iflag |= unix.IUTF8
		if own.Stdin != ControllingInput {
			settings.Lflag &^= unix.ECHO
		} else if users, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS); err == nil {
			settings.Cc = users.Cc // the keys that erase, interrupt and so on
		}
		err = errors.Join(
			unix.IoctlSetTermios(master, unix.TCSETS, settings),
			unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(own.Rows), Col: uint16(own.Columns)}),
			unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	}
	if err == nil {
		if peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags); errno == 0 {
			return master, int(peer)
		}
	}
	_ = unix.Close(master)
	return -1, -1
}
