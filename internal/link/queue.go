package link

import (
	"bytes"
	"io"
)

// smallestShared is the least that is worth a write of its own.
const smallestShared = 1 << 10

// A queue is what waits to be written: some pieces, of which other links may hold the same, and then a tail.
type queue struct {
	pieces [][]byte
	length int // length is the number of bytes in the pieces.
	tail   bytes.Buffer
}

// share appends data, which must never change.
func (q *queue) share(data []byte) {
	if len(data) < smallestShared {
		q.tail.Write(data)
		return
	}
	q.pieces = append(q.pieces, q.tail.Bytes(), data)
	q.length += q.tail.Len() + len(data)
	q.tail = bytes.Buffer{}
}

func (q *queue) size() int { return q.length + q.tail.Len() }

func (q *queue) writeTo(stream io.Writer) error {
	for _, piece := range q.pieces {
		if _, err := stream.Write(piece); err != nil {
			return err
		}
	}
	_, err := q.tail.WriteTo(stream)
	return err
}
