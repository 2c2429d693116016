package keeper

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// A descriptorTable says which descriptors a rank starts with.
type descriptorTable struct {
	fds []uintptr // the keeper's, by the number that the rank sees
	pmi int       // the number of PMI_FD
}

const closedInChild = ^uintptr(0)

// commonDescriptors returns what every rank starts with: /dev/null as its stdin, and the descriptors that the caller of
// mpiexec has passed, such as make's jobserver.
func commonDescriptors() (descriptorTable, error) {
	passed, err := sys.InheritableDescriptors()
	if err != nil {
		return descriptorTable{}, err
	}
	// Scripts take 3 to 6 for themselves, and a POSIX shell cannot name one above 9.
	table := descriptorTable{pmi: 7}
	for slices.Contains(passed, table.pmi) {
		table.pmi++
	}
	// ForkExec overwrites the numbers just above its list, so the list has to reach the last one that is to be kept.
	table.fds = slices.Repeat([]uintptr{closedInChild}, slices.Max(append(passed, table.pmi))+1)
	for _, fd := range passed {
		table.fds[fd] = uintptr(fd)
	}
	null, err := sys.OpenNull()
	table.fds[unix.Stdin] = uintptr(null)
	return table, err
}

// rankDescriptors are the pipes, the socket and the terminal between one rank and its node. The caller closes both
// kinds of ends, whether or not the rank starts.
type rankDescriptors struct {
	table       descriptorTable
	rankEnds    []int
	nodeEnds    []int
	files       []int // the File of each of nodeEnds
	hasTerminal bool
}

func newRankDescriptors(common descriptorTable) *rankDescriptors {
	return &rankDescriptors{table: descriptorTable{fds: slices.Clone(common.fds), pmi: common.pmi}}
}

func (d *rankDescriptors) open(p Program, own Rank) error {
	typed := own.Stdin.isTerminal()
	if typed || p.Terminal {
		d.openTerminal(own, typed, p.Terminal)
	}
	if own.Stdin == InheritedInput {
		d.table.fds[unix.Stdin] = uintptr(unix.Stdin)
	}
	var errs []error
	if own.Stdin == PipedInput || (typed && !d.hasTerminal) {
		errs = append(errs, d.openPipe(unix.Stdin, Stdin))
	}
	if !p.Terminal || !d.hasTerminal {
		errs = append(errs, d.openPipe(unix.Stdout, Stdout))
	}
	if p.MergeStderr {
		d.table.fds[unix.Stderr] = d.table.fds[unix.Stdout]
	} else {
		errs = append(errs, d.openPipe(unix.Stderr, Stderr))
	}
	if p.PMISocket {
		errs = append(errs, d.openSocket())
	}
	return errors.Join(errs...)
}

// openTerminal does nothing if there is none to be had, and pipes then take its place.
func (d *rankDescriptors) openTerminal(own Rank, isStdin, isStdout bool) {
	master, slave, err := sys.OpenTerminal(own.Rows, own.Columns, own.Stdin.terminalMode())
	if err != nil {
		return
	}
	d.hasTerminal = true
	d.rankEnds = append(d.rankEnds, slave)
	if isStdin {
		d.table.fds[unix.Stdin] = uintptr(slave)
		d.giveNode(Stdin, master)
	}
	if isStdout {
		d.table.fds[unix.Stdout] = uintptr(slave)
		d.giveNode(Stdout, master)
	} else {
		d.giveNode(Screen, master)
	}
}

func (d *rankDescriptors) openPipe(number int, file File) error {
	nodeEnd, rankEnd, err := sys.Pipe()
	if err != nil {
		return err
	}
	if file == Stdin {
		nodeEnd, rankEnd = rankEnd, nodeEnd
	}
	d.giveRank(number, rankEnd)
	d.giveNode(file, nodeEnd)
	return sys.SetNonblocking(nodeEnd)
}

func (d *rankDescriptors) openSocket() error {
	ends, err := sys.StreamPair()
	if err != nil {
		return err
	}
	d.giveRank(d.table.pmi, ends[0])
	d.giveNode(PMI, ends[1])
	return nil
}

func (d *rankDescriptors) giveRank(number, end int) {
	d.table.fds[number] = uintptr(end)
	d.rankEnds = append(d.rankEnds, end)
}

func (d *rankDescriptors) giveNode(file File, end int) {
	d.nodeEnds = append(d.nodeEnds, end)
	d.files = append(d.files, int(file))
}

func (d *rankDescriptors) closeRankEnds() { sys.Close(d.rankEnds...) }

// closeNodeEnds relies on a terminal's master, which may be there twice, being so in a row.
func (d *rankDescriptors) closeNodeEnds() { sys.Close(slices.Compact(d.nodeEnds)...) }
