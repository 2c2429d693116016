package keeper

import (
	"encoding/binary"
	"io"
	"syscall"

	"github.com/muster/muster/internal/spec"
)

// A record is an order or a notice: a sequence of values, written by appending and read from the front.
type record []byte

// headerSize is the room for the length that starts a record.
const headerSize = 4

func newRecord(k kind) record { return make(record, headerSize, 64).int(int(k)) }

// sealed fills in the length, and returns the bytes to send.
func (r record) sealed() []byte {
	binary.NativeEndian.PutUint32(r, uint32(len(r)-headerSize))
	return r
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
	return r.string(p.Path).strings(p.Args).strings(p.EnvPatch.Apply(p.Env)).string(p.Dir).bool(p.PMISocket).bool(p.Terminal).bool(p.MergeStderr).
		bool(p.Debuggable).bool(p.Held).bool(p.Replaceable).bool(p.IgnoresSIGPIPE)
}

func (r record) rank(own Rank) record {
	return r.strings(own.Env).ints(own.CPUs).int(int(own.Stdin)).int(own.Rows).int(own.Columns)
}

func (r record) limits(l spec.Limits) record {
	return r.int(l.Umask).int(int(l.Stack)).int(int(l.CoreFile)).int(int(l.OpenFiles))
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
	return Program{
		Path: r.nextString(), Args: r.nextStrings(), Env: r.nextStrings(), Dir: r.nextString(),
		PMISocket: r.nextBool(), Terminal: r.nextBool(), MergeStderr: r.nextBool(),
		Debuggable: r.nextBool(), Held: r.nextBool(), Replaceable: r.nextBool(), IgnoresSIGPIPE: r.nextBool(),
	}
}

func (r *record) nextRank() Rank {
	return Rank{Env: r.nextStrings(), CPUs: r.nextInts(), Stdin: Input(r.nextInt()), Rows: r.nextInt(), Columns: r.nextInt()}
}

func (r *record) nextLimits() spec.Limits {
	return spec.Limits{Umask: r.nextInt(), Stack: uint64(r.nextInt()), CoreFile: uint64(r.nextInt()), OpenFiles: uint64(r.nextInt())}
}

func (r *record) nextProcesses() Processes {
	return Processes{Count: r.nextInt(), Name: r.nextString(), PID: r.nextInt()}
}
