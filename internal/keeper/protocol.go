// Package keeper starts, reaps and kills a node's ranks, from a process of its own.
//
// A fork copies the descriptor table, and a node holds three descriptors a rank, so a node that forked would start ranks
// in quadratic time. The keeper is the same program started again. It holds almost no descriptors, hands each rank's
// to the node, adopts orphans, and kills everything below it when the node goes away, however that happens.
//
// [Main] is the keeper's side. [Parent] and [Keeper] are the node's, and belong to its event loop.
package keeper

import (
	"encoding/binary"
	"syscall"
)

// Orders go down a stream socket, since an environment may not fit in a packet. Notices come up a packet socket, each
// with its descriptors. Both ends are the same build, so there is no version, and a malformed record is a bug.

type kind int

// The orders.
const (
	orderProgram kind = iota // Program: for the starts that follow
	orderStart               // ID, Rank
	orderSignal              // ID, signal: to a rank's process group
	orderEnd                 // signal, milliseconds to wait first: to everything, then exit once it is all gone
	orderRelease             // exit, and leave everything running
)

// The notices.
const (
	noticeStarted   kind = iota // ID, pid; descriptors for stdout, stderr and perhaps PMI
	noticeFailed                // ID, errno
	noticeExited                // ID, wait status
	noticeLeftovers             // Processes: what orderEnd found
	noticeBye                   // Processes: what SIGKILL did not end
)

// An ID is a node's name for a process that it has ordered. It is never 0.
type ID int

// A Program is what many ranks have in common.
type Program struct {
	Path string // as execve takes it, after the change to Dir
	Args []string
	Env  []string
	Dir  string

	PMISocket bool // give each a socket, and PMI_FD
}

// A Rank is what one start of a program has for itself.
type Rank struct {
	Env          []string // more variables
	CPUs         []int    // to bind it to; none leaves it unbound
	InheritStdin bool     // or else it reads end of file
}

// Processes counts some processes, and names one of them.
type Processes struct {
	Count int
	Name  string
	PID   int
}

// A record is an order or a notice: a sequence of values, written by appending and read from the front.
type record []byte

// headerSize is the room for the length that starts a record.
const headerSize = 4

func newRecord(k kind) record { return make(record, headerSize, 64).int(int(k)) }

func (r record) sealed() []byte {
	binary.NativeEndian.PutUint32(r, uint32(len(r)-headerSize))
	return r
}

func (r record) int(n int) record       { return binary.AppendVarint(r, int64(n)) }
func (r record) string(s string) record { return append(r.int(len(s)), s...) }

func (r record) bool(b bool) record {
	if b {
		return r.int(1)
	}
	return r.int(0)
}

func (r record) strings(list []string) record { return appendList(r, list, record.string) }
func (r record) ints(list []int) record       { return appendList(r, list, record.int) }

func appendList[T any](r record, list []T, appendOne func(record, T) record) record {
	r = r.int(len(list))
	for _, item := range list {
		r = appendOne(r, item)
	}
	return r
}

func (r record) program(p Program) record {
	return r.string(p.Path).strings(p.Args).strings(p.Env).string(p.Dir).bool(p.PMISocket)
}

func (r record) rank(own Rank) record {
	return r.strings(own.Env).ints(own.CPUs).bool(own.InheritStdin)
}

func (r record) processes(p Processes) record { return r.int(p.Count).string(p.Name).int(p.PID) }

func (r *record) nextInt() int {
	n, size := binary.Varint(*r)
	*r = (*r)[size:]
	return int(n)
}

func (r *record) nextBool() bool             { return r.nextInt() != 0 }
func (r *record) nextSignal() syscall.Signal { return syscall.Signal(r.nextInt()) }

func (r *record) nextString() string {
	length := r.nextInt()
	s := string((*r)[:length])
	*r = (*r)[length:]
	return s
}

func (r *record) nextStrings() []string { return nextList(r, r.nextString) }
func (r *record) nextInts() []int       { return nextList(r, r.nextInt) }

func nextList[T any](r *record, next func() T) []T {
	list := make([]T, r.nextInt())
	for i := range list {
		list[i] = next()
	}
	return list
}

func (r *record) nextProgram() Program {
	return Program{Path: r.nextString(), Args: r.nextStrings(), Env: r.nextStrings(), Dir: r.nextString(), PMISocket: r.nextBool()}
}

func (r *record) nextRank() Rank {
	return Rank{Env: r.nextStrings(), CPUs: r.nextInts(), InheritStdin: r.nextBool()}
}

func (r *record) nextProcesses() Processes {
	return Processes{Count: r.nextInt(), Name: r.nextString(), PID: r.nextInt()}
}
