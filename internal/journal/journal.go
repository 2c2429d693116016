// Package journal is what a rank of package comm and its job say to each other under -restart rank. The rank's node only passes
// it on. The package imports nothing of Muster's, since comm uses it too.
//
// A rank dials the abstract Unix socket that [Variable] names. It sends requests, and the job answers each with a [Reply] that has
// the same ID, in any order. The job also sends notices. Programs are built with one release and run under another, so a kind
// never changes its meaning, and a rank skips a notice that it does not know.
package journal

import (
	"encoding/binary"
	"fmt"
)

// These variables are for ranks that may start again.
const (
	// Variable has the rank's ticket, a space and the name of the socket.
	Variable = "MUSTER_JOURNAL"
	// CopyLimitVariable says how many MiB of copies a rank may keep.
	CopyLimitVariable = "MUSTER_COPY_LIMIT"
)

// A Kind says what a message is, and which of its fields count.
type Kind uint8

// The requests.
const (
	// Join shows the ticket in Number. The reply has the rank's Start, its node in Rank, and in Number how many nodes its group has.
	Join Kind = iota + 1
	// Announce has the rank's address in Data. The reply waits until every rank has had one, and says in Number how many seconds
	// the job may take to notice that a host is lost.
	Announce
	// Lookup asks for the address of Rank. The reply has its Start, and no Data if the job knows that it is not running.
	Lookup
	// Read asks for what the job keeps, from the offset Number. The reply has the whole length in Number, and no Data at the end.
	Read
	// Append adds the records in Data to that.
	Append
	// Draft has a piece of a checkpoint in Data, for the offset Number. Offset 0 begins a new one.
	Draft
	// Commit replaces all that the job keeps with the draft, if that has Number bytes.
	Commit
	// Urge asks for an early checkpoint of Rank.
	Urge
	// CaughtUp is from a new process. The reply waits until no rank is catching up.
	CaughtUp
	// Close gets its reply when every rank has sent it. From then on no rank starts again.
	Close
	// Fail ends the job. Data follows the rank's name in the user's line.
	Fail
)

// What the job sends.
const (
	Reply   Kind = iota + 64
	Refusal      // in place of a Reply, with the cause in Data
	Due          // It is the rank's turn for a checkpoint.
	Moved        // Rank has a new Start, and an address.
)

// A Message is a request, a reply or a notice.
type Message struct {
	Kind        Kind
	ID          uint64
	Rank, Start int
	Number      int64
	Data        []byte
}

// These bound what a rank can make its job hold in memory.
const (
	MaxData       = 128 << 10
	MaxUnanswered = 8 // requests, beyond which its node reads no more
)

const headerSize = 32

// Append adds the message as it goes on the socket.
func (m Message) Append(to []byte) []byte {
	order := binary.LittleEndian
	for _, n := range [...]int{len(m.Data), int(m.Kind), m.Rank, m.Start} {
		to = order.AppendUint32(to, uint32(n))
	}
	return append(order.AppendUint64(order.AppendUint64(to, m.ID), uint64(m.Number)), m.Data...)
}

// Decode returns the first message of a stream, which borrows its Data, and its length. That is 0 if it is incomplete.
func Decode(stream []byte) (m Message, length int, err error) {
	if len(stream) < headerSize {
		return m, 0, nil
	}
	order := binary.LittleEndian
	dataLength := order.Uint32(stream)
	if dataLength > MaxData {
		return m, 0, fmt.Errorf("a message of %d bytes, where %d is the limit", dataLength, MaxData)
	}
	length = headerSize + int(dataLength)
	if len(stream) < length {
		return m, 0, nil
	}
	return Message{
		Kind: Kind(stream[4]), Rank: int(order.Uint32(stream[8:])), Start: int(order.Uint32(stream[12:])),
		ID: order.Uint64(stream[16:]), Number: int64(order.Uint64(stream[24:])), Data: stream[headerSize:length],
	}, length, nil
}
