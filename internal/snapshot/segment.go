// Package snapshot lays a key-value space out as read-only bytes, which a node shares with its ranks so that their gets
// never leave their process. It does no I/O. docs/protocol.md gives the layout, which libpmi reads too.
//
// The node uses a [Stack] to decide what each segment holds, and [Encode] to write it. A rank reads one with [Open].
package snapshot

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/muster/muster/kvs"
)

// Version is the version of the layout.
const Version = 1

const (
	magic            = "MUSTERKV"
	headerSize       = 16 // the magic, the version and the number of slots
	slotSize         = 8  // a key's hash, and the offset of its record or 0
	recordHeaderSize = 8  // the lengths of the key and the value, which follow
)

var (
	order = binary.LittleEndian

	errLayout = errors.New("not a snapshot of a known version")
)

// hash returns the 32-bit FNV-1a hash of key. It is written out because hash/fnv would allocate for a string.
func hash(key string) uint32 {
	h := uint32(2166136261)
	for i := range len(key) {
		h = (h ^ uint32(key[i])) * 16777619
	}
	return h
}

// Encode returns the segment that holds pairs, whose keys must differ.
func Encode(pairs []kvs.Pair) []byte {
	slots := 1 << bits.Len(uint(2*len(pairs))) // The table stays less than half full.
	records := headerSize + slots*slotSize
	data := make([]byte, records, records+sizeOfRecords(pairs))
	copy(data, magic)
	order.PutUint32(data[8:], Version)
	order.PutUint32(data[12:], uint32(slots))
	for _, pair := range pairs {
		h := hash(pair.Key)
		index := int(h) & (slots - 1)
		for order.Uint32(data[headerSize+index*slotSize+4:]) != 0 {
			index = (index + 1) & (slots - 1)
		}
		order.PutUint32(data[headerSize+index*slotSize:], h)
		order.PutUint32(data[headerSize+index*slotSize+4:], uint32(len(data)))
		data = order.AppendUint32(data, uint32(len(pair.Key)))
		data = order.AppendUint32(data, uint32(len(pair.Value)))
		data = append(data, pair.Key...)
		data = append(data, pair.Value...)
	}
	return data
}

// sizeOfRecords returns the size of the records of pairs.
func sizeOfRecords(pairs []kvs.Pair) int {
	size := 0
	for _, pair := range pairs {
		size += recordHeaderSize + len(pair.Key) + len(pair.Value)
	}
	return size
}

// A Segment is a hash table in borrowed bytes. Whatever they hold, it reads only within them.
type Segment struct {
	data  []byte
	slots int
}

// Open checks the header of a segment.
func Open(data []byte) (Segment, error) {
	if len(data) < headerSize || string(data[:8]) != magic || order.Uint32(data[8:]) != Version {
		return Segment{}, errLayout
	}
	slots := order.Uint32(data[12:])
	if bits.OnesCount32(slots) != 1 || int(slots) > (len(data)-headerSize)/slotSize {
		return Segment{}, errLayout
	}
	return Segment{data, int(slots)}, nil
}

// Get returns the value of key, which borrows from the segment's bytes.
func (s Segment) Get(key string) (value []byte, found bool) {
	h := hash(key)
	for probe := range s.slots {
		slot := s.data[headerSize+((int(h)+probe)&(s.slots-1))*slotSize:]
		offset := int(order.Uint32(slot[4:]))
		if offset == 0 || offset > len(s.data)-recordHeaderSize {
			break
		}
		if order.Uint32(slot) != h {
			continue
		}
		keyLength, valueLength := int(order.Uint32(s.data[offset:])), int(order.Uint32(s.data[offset+4:]))
		if text := s.data[offset+recordHeaderSize:]; keyLength+valueLength <= len(text) && string(text[:keyLength]) == key {
			return text[keyLength : keyLength+valueLength], true
		}
	}
	return nil, false
}
