package transport

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A ring is as large as it can be if a rank is to have one to every other of its node within ringsOfRank.
const (
	smallestRing = 16 << 10
	largestRing  = 256 << 10
	ringsOfRank  = 8 << 20
)

func ringSize(localRanks int) int {
	size := min(max(ringsOfRank/localRanks, smallestRing), largestRing)
	return 1 << (bits.Len(uint(size)) - 1)
}

// newSharedMemory returns a descriptor for the two rings of a link. The memory has no name, so it goes with its last user.
func newSharedMemory(ringSize int) (int, error) {
	memory, err := unix.MemfdCreate("muster-comm", unix.MFD_CLOEXEC)
	if err != nil {
		return 0, os.NewSyscallError("memfd_create", err)
	}
	if err := unix.Ftruncate(memory, int64(2*(ringHeaderSize+ringSize))); err != nil {
		_ = unix.Close(memory)
		return 0, os.NewSyscallError("ftruncate", err)
	}
	return memory, nil
}

// errEnded is the end of a stream.
var errEnded = errors.New("its connection has closed")

// A shared link has a ring each way. Its Unix socket carries only single bytes that wake a side, and shows the peer's end.
type shared struct {
	watch
	memory   []byte
	in       ringReader
	out      ringWriter
	isFull   bool
	hasEnded bool
}

// newShared only borrows the descriptor of the memory.
func newShared(w watch, memory int, isCaller bool) (*shared, error) {
	var info unix.Stat_t
	if err := unix.Fstat(memory, &info); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	half := int(info.Size / 2)
	if size := half - ringHeaderSize; size < smallestRing || size > largestRing || size&(size-1) != 0 {
		return nil, fmt.Errorf("shared memory of %d bytes", info.Size)
	}
	mapped, err := unix.Mmap(memory, 0, 2*half, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	in, out := ringIn(mapped[:half]), ringIn(mapped[half:])
	if isCaller {
		in, out = out, in
	}
	return &shared{watch: w, memory: mapped, in: ringReader{ring: in}, out: ringWriter{ring: out}}, nil
}

func (s *shared) Write(head, body []byte) int {
	n := s.out.write(head, body)
	s.isFull = n < len(head)+len(body)
	if n > 0 {
		s.wakeIfAsked(&s.out.header.wakesReader)
	}
	return n
}

func (s *shared) Read(into []byte) (int, error) {
	n := copy(into, s.in.peek(1))
	if n == 0 && s.hasEnded {
		return 0, errEnded
	}
	s.Discard(n)
	return n, nil
}

func (s *shared) Peek(looks int) []byte { return s.in.peek(looks) }

func (s *shared) Discard(length int) {
	if hasMadeRoom := s.in.discard(length); hasMadeRoom {
		s.wakeIfAsked(&s.in.header.wakesWriter)
	}
}

// wakeIfAsked follows a change to a ring. The sleeper asks first and looks at the ring afterwards, so one of the two sees the other.
func (s *shared) wakeIfAsked(asked *atomic.Bool) {
	if asked.Load() && asked.Swap(false) {
		send(s.socket, []byte{0}, nil) // A full socket has woken the peer, and a closed one shows itself by Woken.
	}
}

func (s *shared) IsReady() bool {
	return s.in.hasInput() || s.hasEnded || (s.isFull && s.out.hasRoom())
}

func (s *shared) Arm() {
	if !s.in.header.wakesReader.Load() {
		s.in.header.wakesReader.Store(true)
	}
	if s.isFull {
		s.out.header.wakesWriter.Store(true)
	}
}

func (s *shared) Woken() {
	var bytes [64]byte
	_, err := receive(s.socket, bytes[:])
	s.hasEnded = s.hasEnded || err != nil
}

func (*shared) NeedsPoller() bool { return false }

func (s *shared) Close() {
	s.close()
	_ = unix.Munmap(s.memory) // It fails only for what is not mapped.
}
