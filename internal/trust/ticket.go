// Package trust tells a job's own processes from strangers, in three ways.
//
// A rank that dials a port shows a ticket from [NewTicket]. A peer on this host is known by its user, from [PeerUID]. A
// peer on another host proves over TLS that it has the same [Secret], and that it plays the expected [Role].
//
// The package only makes and checks these proofs. Its callers own the connections, and any goroutine may call it.
package trust

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// NewTicket returns a random PMI_ID. It has 31 bits, since clients keep it in an int, and is never a possible rank.
func NewTicket() int {
	for {
		ticket := int(binary.LittleEndian.Uint32(sys.Random(4)) >> 1)
		if ticket >= spec.MaxRanks {
			return ticket
		}
	}
}

// NewName returns 64 random bits as text, for a name that no other job has or has had.
func NewName() string { return hex.EncodeToString(sys.Random(8)) }

// NewNamespace returns 128 random bits as text, for a name that must not be guessed.
func NewNamespace() string { return hex.EncodeToString(sys.Random(16)) }
