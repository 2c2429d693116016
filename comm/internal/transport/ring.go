package transport

import (
	"sync/atomic"
	"unsafe"
)

const line = 64 // of the cache

// ringHeader starts the memory of a ring. Its parts are two lines apart, since CPUs fetch lines in pairs.
type ringHeader struct {
	read        atomic.Uint64
	_           [2*line - 8]byte
	wakesReader atomic.Bool
	wakesWriter atomic.Bool
	_           [2*line - 8]byte
}

const ringHeaderSize = int(unsafe.Sizeof(ringHeader{}))

// A ring is a queue of bytes with one writer and one reader, who may be in different processes.
//
// The bytes go in pieces. Each starts a line with its length, which is written last and is what the reader polls. So a short
// message costs the reader one miss of its cache, where a shared count of bytes would add a second.
//
// Invariant: the length that follows the last piece is 0, and no piece goes round the end.
type ring struct {
	header *ringHeader
	data   []byte // Its length is a power of two.
	at     uint64 // where this side's next piece starts, counted from the beginning of time
}

const lengthSize = 8

func ringIn(memory []byte) ring {
	return ring{header: (*ringHeader)(unsafe.Pointer(&memory[0])), data: memory[ringHeaderSize:]}
}

func (r *ring) offset(at uint64) int { return int(at) & (len(r.data) - 1) }

func (r *ring) lengthAt(at uint64) *uint64 { return (*uint64)(unsafe.Pointer(&r.data[r.offset(at)])) }

// longestPiece is short enough for both sides to copy a long message at once.
func (r *ring) longestPiece() int { return len(r.data) / 8 }

// span returns the room that a piece takes.
func span(length int) uint64 { return uint64(lengthSize+length+line-1) &^ (line - 1) }

type ringWriter struct {
	ring
	read    uint64 // the reader's count, as last seen
	cleared uint64 // From at up to here, each line starts with 0.
}

// write stops after one lap, so that it ends even if the reader keeps up.
func (w *ringWriter) write(head, body []byte) (taken int) {
	for taken < len(w.data) && len(head)+len(body) > 0 {
		offset := w.offset(w.at)
		n := min(len(head)+len(body), w.longestPiece()-lengthSize, len(w.data)-offset-lengthSize)
		end := w.at + span(n)
		if !w.hasRoomUntil(end) {
			break
		}
		if end >= w.cleared {
			*w.lengthAt(end), w.cleared = 0, end+line
		}
		ofHead := copy(w.data[offset+lengthSize:][:n], head)
		copy(w.data[offset+lengthSize+ofHead:], body[:n-ofHead])
		atomic.StoreUint64(w.lengthAt(w.at), uint64(n))
		w.at, head, body, taken = end, head[ofHead:], body[n-ofHead:], taken+n
		w.clearAhead()
	}
	return taken
}

// hasRoomUntil counts the line at the end too, whose length must be cleared.
func (w *ringWriter) hasRoomUntil(end uint64) bool {
	if end+line-w.read > uint64(len(w.data)) {
		w.read = w.header.read.Load()
	}
	return end+line-w.read <= uint64(len(w.data))
}

// hasRoom reports whether any piece would fit.
func (w *ringWriter) hasRoom() bool { return w.hasRoomUntil(w.at + uint64(w.longestPiece())) }

// clearAhead does for the next short piece what would otherwise delay it.
func (w *ringWriter) clearAhead() {
	if w.cleared < w.at+4*line && w.cleared+line-w.read <= uint64(len(w.data)) {
		*w.lengthAt(w.cleared) = 0
		w.cleared += line
	}
}

type ringReader struct {
	ring
	unread []byte // of the piece before at
	told   uint64 // to the writer
}

func (r *ringReader) hasInput() bool {
	return len(r.unread) > 0 || atomic.LoadUint64(r.lengthAt(r.at)) != 0
}

// peek returns the rest of the present piece. If there is none, it looks for the next so many times.
func (r *ringReader) peek(looks int) []byte {
	for next := r.lengthAt(r.at); len(r.unread) == 0 && looks > 0; looks-- {
		if length := atomic.LoadUint64(next); length != 0 {
			r.unread = r.data[r.offset(r.at)+lengthSize:][:length]
			r.at += span(int(length))
		}
	}
	return r.unread
}

// discard reports whether it has given the writer more room. It does that seldom, but a writer only waits when most of the ring is unread.
func (r *ringReader) discard(length int) (hasMadeRoom bool) {
	r.unread = r.unread[length:]
	if len(r.unread) > 0 || r.at-r.told < uint64(r.longestPiece()) {
		return false
	}
	r.told = r.at
	r.header.read.Store(r.at)
	return true
}
