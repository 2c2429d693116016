package protocol

import (
	"iter"
	"slices"
)

const chunkLength = 256

// A backlog is a queue of outgoing messages. It may hold millions of copies, so it is made of chunks and never moves them.
type backlog struct {
	chunks  [][]outgoing // All but the last are full.
	skipped int          // of the first
	length  int
}

func (b *backlog) at(index int) *outgoing {
	index += b.skipped
	return &b.chunks[index/chunkLength][index%chunkLength]
}

func (b *backlog) push(message outgoing) {
	switch last := len(b.chunks) - 1; {
	case last < 0: // Most peers never need a whole one.
		b.chunks = [][]outgoing{nil}
	case len(b.chunks[last]) == chunkLength:
		b.chunks = append(b.chunks, make([]outgoing, 0, chunkLength))
	}
	last := &b.chunks[len(b.chunks)-1]
	*last = append(*last, message)
	b.length++
}

func (b *backlog) drop(count int) {
	for index := range count {
		*b.at(index) = outgoing{}
	}
	b.skipped, b.length = b.skipped+count, b.length-count
	if whole := min(b.skipped/chunkLength, len(b.chunks)-1); whole > 0 {
		b.chunks, b.skipped = slices.Delete(b.chunks, 0, whole), b.skipped-whole*chunkLength
	}
	if b.length == 0 && count > 0 {
		b.chunks[0], b.skipped = b.chunks[0][:0], 0
	}
}

func (b *backlog) all() iter.Seq[*outgoing] {
	return func(yield func(*outgoing) bool) {
		for index := range b.length {
			if !yield(b.at(index)) {
				return
			}
		}
	}
}

func (b *backlog) clone() (copied backlog) {
	for message := range b.all() {
		copied.push(*message)
	}
	return copied
}
