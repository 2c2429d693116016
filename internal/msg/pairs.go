package msg

import (
	"encoding/binary"
	"errors"

	"github.com/muster/muster/kvs"
)

var errBadPairs = errors.New("the pairs are cut short")

// Pairs are the keys and values of a fence. They can be a great many, so a link carries them as one string of bytes: their
// number, and for each the two lengths, the key and the value.
type Pairs []kvs.Pair

// MarshalBinary implements [encoding.BinaryMarshaler].
func (pairs Pairs) MarshalBinary() ([]byte, error) {
	if len(pairs) == 0 {
		return []byte{}, nil
	}
	const roomForLengths = 5 // That is enough for the longest key and value of a space.
	size := binary.MaxVarintLen64
	for _, pair := range pairs {
		size += roomForLengths + len(pair.Key) + len(pair.Value)
	}
	data := binary.AppendUvarint(make([]byte, 0, size), uint64(len(pairs)))
	for _, pair := range pairs {
		data = binary.AppendUvarint(data, uint64(len(pair.Key)))
		data = binary.AppendUvarint(data, uint64(len(pair.Value)))
		data = append(append(data, pair.Key...), pair.Value...)
	}
	return data, nil
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler]. Each pair gets memory of its own, so that one which a space keeps
// does not hold on to the rest.
func (pairs *Pairs) UnmarshalBinary(data []byte) error {
	*pairs = nil
	if len(data) == 0 {
		return nil
	}
	count, data, isValid := cutLength(data)
	if !isValid || count > len(data)/2 {
		return errBadPairs
	}
	all := make(Pairs, count)
	for i := range all {
		keyLength, rest, hasKey := cutLength(data)
		valueLength, rest, hasValue := cutLength(rest)
		if !hasKey || !hasValue || keyLength > len(rest)-valueLength {
			return errBadPairs
		}
		text := string(rest[:keyLength+valueLength])
		all[i], data = kvs.Pair{Key: text[:keyLength], Value: text[keyLength:]}, rest[len(text):]
	}
	*pairs = all
	return nil
}

// cutLength reads a number that may be no greater than the length of what follows it.
func cutLength(data []byte) (length int, rest []byte, isValid bool) {
	number, width := binary.Uvarint(data)
	if width <= 0 || number > uint64(len(data)-width) {
		return 0, nil, false
	}
	return int(number), data[width:], true
}
