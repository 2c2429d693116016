// Package trust tells a job's own processes from strangers.
package trust

import (
	"encoding/binary"
	"encoding/hex"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/spec"
)

// NewTicket returns a random PMI_ID. It has 31 bits, since clients keep it in an int, and is never a possible rank.
func NewTicket() int {
	for {
		if ticket := int(binary.LittleEndian.Uint32(random(4)) >> 1); ticket >= spec.MaxRanks {
			return ticket
		}
	}
}

// NewName returns 64 random bits as text, for a name that no other job has or has had.
func NewName() string { return hex.EncodeToString(random(8)) }

// NewNamespace returns 128 random bits as text, for a name that must not be guessed.
func NewNamespace() string { return hex.EncodeToString(random(16)) }

// random spares every launch the timer and the thread of crypto/rand's first use.
func random(size int) []byte {
	bytes := make([]byte, size)
	if _, err := unix.Getrandom(bytes, 0); err != nil { // up to 256 bytes come whole
		panic(err)
	}
	return bytes
}
