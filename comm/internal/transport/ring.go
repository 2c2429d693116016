package transport

import (
	"sync/atomic"
	"unsafe"
)

// ringHeader starts the memory of a ring. Each field is 128 bytes from the next, since CPUs fetch cache lines in pairs.
type ringHeader struct {
	written     atomic.Uint64
	_           [120]byte
	read        atomic.Uint64
	_           [120]byte
	wakesReader atomic.Bool
	wakesWriter atomic.Bool
	_           [248]byte
}

const ringHeaderSize = int(unsafe.Sizeof(ringHeader{}))

// A ring is one side's view of a queue of bytes with one writer and one reader, who may be in different processes.
// Each side keeps its own count and its last sight of the other's, so that it seldom touches the other's cache line.
type ring struct {
	header      *ringHeader
	data        []byte // Its length is a power of two.
	own, others uint64
}

func ringIn(memory []byte) ring {
	return ring{header: (*ringHeader)(unsafe.Pointer(&memory[0])), data: memory[ringHeaderSize:]}
}

// piece is how much a side copies before it tells the other, so that both copy a long message at once.
func (r *ring) piece() int { return len(r.data) / 8 }

// write stops after one lap, so that it ends even if the reader keeps up.
func (r *ring) write(head, body []byte) (taken int) {
	for taken < len(r.data) && len(head)+len(body) > 0 {
		wanted := min(len(head)+len(body), r.piece())
		if r.room() < wanted {
			r.others = r.header.read.Load()
		}
		n := min(wanted, r.room())
		if n <= 0 {
			break
		}
		ofHead := min(n, len(head))
		r.put(head[:ofHead])
		r.put(body[:n-ofHead])
		r.header.written.Store(r.own)
		head, body, taken = head[ofHead:], body[n-ofHead:], taken+n
	}
	return taken
}

func (r *ring) room() int { return len(r.data) - int(r.own-r.others) }

func (r *ring) hasRoom() bool { return int(r.own-r.header.read.Load()) < len(r.data) }

func (r *ring) put(bytes []byte) {
	n := copy(r.data[int(r.own)&(len(r.data)-1):], bytes)
	copy(r.data, bytes[n:])
	r.own += uint64(len(bytes))
}

func (r *ring) hasInput() bool { return r.own != r.others || r.own != r.header.written.Load() }

func (r *ring) read(into []byte) int {
	if int(r.others-r.own) < len(into) {
		r.others = r.header.written.Load()
	}
	n := min(len(into), int(r.others-r.own), r.piece())
	if n <= 0 {
		return 0
	}
	first := copy(into[:n], r.data[int(r.own)&(len(r.data)-1):])
	copy(into[first:n], r.data)
	r.own += uint64(n)
	r.header.read.Store(r.own)
	return n
}

// loopback is the link of a rank to itself. Whoever writes to it is awake, so it wakes nobody.
type loopback struct {
	in, out ring
	isFull  bool
}

// NewLoopback returns a link that reads what it has been given.
func NewLoopback() Link {
	memory := make([]byte, ringHeaderSize+largestRing)
	return &loopback{in: ringIn(memory), out: ringIn(memory)}
}

func (l *loopback) Write(head, body []byte) int {
	n := l.out.write(head, body)
	l.isFull = n < len(head)+len(body)
	return n
}

func (l *loopback) Read(into []byte) (int, error) { return l.in.read(into), nil }
func (l *loopback) IsReady() bool                 { return l.isFull || l.in.hasInput() }
func (*loopback) Arm()                            {}
func (*loopback) Woken()                          {}
func (*loopback) NeedsPoller() bool               { return false }
func (*loopback) Close()                          {}
