package comm

import (
	"encoding/binary"
	"errors"
)

// A bundle is several parts in one message. Each has its length before it, and is padded so that the next is aligned for any number.

const bundleAlignment = 8

func padded(length int) int { return (length + bundleAlignment - 1) &^ (bundleAlignment - 1) }

func pack(parts [][]byte) []byte {
	length := 0
	for _, part := range parts {
		length += bundleAlignment + padded(len(part))
	}
	bundle := make([]byte, length)
	rest := bundle
	for _, part := range parts {
		binary.LittleEndian.PutUint64(rest, uint64(len(part)))
		copy(rest[bundleAlignment:], part)
		rest = rest[bundleAlignment+padded(len(part)):]
	}
	return bundle
}

var errOtherRoot = errors.New("a rank has sent another number of parts than is due; the ranks must name one root")

// unpack appends the parts of a bundle, which must be so many. They share its memory.
func unpack(parts [][]byte, bundle []byte, count int) ([][]byte, error) {
	for range count {
		if len(bundle) < bundleAlignment {
			return nil, errOtherRoot
		}
		length, rest := binary.LittleEndian.Uint64(bundle), bundle[bundleAlignment:]
		if length > uint64(len(rest)) || padded(int(length)) > len(rest) {
			return nil, errOtherRoot
		}
		parts, bundle = append(parts, rest[:length:length]), rest[padded(int(length)):]
	}
	if len(bundle) > 0 {
		return nil, errOtherRoot
	}
	return parts, nil
}
