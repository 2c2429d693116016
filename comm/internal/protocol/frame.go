package protocol

import "encoding/binary"

// frameSize is the length of every frame: a kind, a flag, six zeros and three numbers.
const frameSize = 32

type frameKind uint8

// The kinds of frame, with what their numbers are. Messages are numbered from 1 for each direction of a pair. No frame has that
// number, since each hello says where the stream goes on.
const (
	dataFrame     frameKind = iota + 1 // a tag, the length of the message that follows, and the running sum up to it
	helloFrame                         // messages had, their sum, and messages sent; flagged by a process that is catching up
	creditFrame                        // the cost of all messages that have been received
	offerFrame                         // a number and the tag of a message that is past the budget; flagged if it is sent again
	grantFrame                         // the number of an offer that a receive waits for
	withdrawFrame                      // the number of an offer that needs no grant any more
	coveredFrame                       // how many messages a safe checkpoint covers
	diedFrame                          // a rank
	probeFrame                         // messages had by a process that waits for more, and how many ranks wait in a chain up to it
)

type frame struct {
	kind    frameKind
	flag    bool
	a, b, c int64
}

func (f frame) put(into *[frameSize]byte) {
	first := uint64(f.kind)
	if f.flag {
		first |= 1 << 8
	}
	binary.LittleEndian.PutUint64(into[0:], first)
	binary.LittleEndian.PutUint64(into[8:], uint64(f.a))
	binary.LittleEndian.PutUint64(into[16:], uint64(f.b))
	binary.LittleEndian.PutUint64(into[24:], uint64(f.c))
}

func frameIn(bytes *[frameSize]byte) frame {
	number := func(at int) int64 { return int64(binary.LittleEndian.Uint64(bytes[at:])) }
	return frame{kind: frameKind(bytes[0]), flag: bytes[1] != 0, a: number(8), b: number(16), c: number(24)}
}
