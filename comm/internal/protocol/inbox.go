package protocol

import "math/bits"

// A pattern is what a receive asks for.
type pattern struct{ from, tag int }

// A message is one that has come before its receive.
type message struct {
	from, tag int
	number    int64
	data      []byte
	places    [4]place // in the queue of each pattern that matches it
}

type place struct{ before, after *message }

// patterns returns those that match a message. Each stands at its [pattern.slot].
func (m *message) patterns() [4]pattern {
	wildcard := wildcardOf(m.tag)
	return [4]pattern{{m.from, m.tag}, {m.from, wildcard}, {AnySource, m.tag}, {AnySource, wildcard}}
}

func (p pattern) slot() (slot int) {
	if p.tag == AnyTag || p.tag == AnyCollective {
		slot = 1
	}
	if p.from == AnySource {
		slot += 2
	}
	return slot
}

// An inbox holds the messages that have not been received. Each is in a queue for every pattern that matches it, so any
// receive finds the oldest at once, however many others there are.
type inbox struct {
	queues map[pattern]queue // only those that are not empty
	unused []*message
	spares spares
}

type queue struct{ first, last *message }

func newInbox() inbox { return inbox{queues: map[pattern]queue{}} }

func (in *inbox) first(wanted pattern) *message { return in.queues[wanted].first }

func (in *inbox) add(from, tag int, number int64, data []byte) {
	var m *message
	if last := len(in.unused) - 1; last >= 0 {
		m, in.unused = in.unused[last], in.unused[:last]
	} else {
		m = new(message)
	}
	*m = message{from: from, tag: tag, number: number, data: data}
	for slot, p := range m.patterns() {
		if slot != p.slot() { // The tag has no wildcard.
			continue
		}
		q := in.queues[p]
		if q.last == nil {
			q.first = m
		} else {
			q.last.places[slot].after, m.places[slot].before = m, q.last
		}
		q.last = m
		in.queues[p] = q
	}
}

// remove leaves the message's data to the caller.
func (in *inbox) remove(m *message) {
	const mostUnused = 4096
	for slot, p := range m.patterns() {
		if slot == p.slot() {
			in.unqueue(m, p)
		}
	}
	*m = message{}
	if len(in.unused) < mostUnused {
		in.unused = append(in.unused, m)
	}
}

func (in *inbox) unqueue(m *message, p pattern) {
	q, slot := in.queues[p], p.slot()
	at := m.places[slot]
	if at.before == nil {
		q.first = at.after
	} else {
		at.before.places[slot].after = at.after
	}
	if at.after == nil {
		q.last = at.before
	} else {
		at.after.places[slot].before = at.before
	}
	if q.first == nil {
		delete(in.queues, p)
	} else {
		in.queues[p] = q
	}
}

// all returns the user's messages and then those of collectives, each in the order of their arrival.
func (in *inbox) all() (messages []message) {
	for _, p := range []pattern{{AnySource, AnyTag}, {AnySource, AnyCollective}} {
		for m := in.first(p); m != nil; m = m.places[p.slot()].after {
			messages = append(messages, *m)
		}
	}
	return messages
}

// The spares hold buffers of up to 2^largestSpare bytes, and at most spareBytes in all.
const (
	largestSpare = 22
	spareBytes   = 16 << 20
)

// spares are buffers that messages have been copied out of, by the power of two that they hold. They keep a program that
// brings its own buffers from allocating.
type spares struct {
	bySize [largestSpare + 1][][]byte
	bytes  int
}

func sizeOf(length int) int { return bits.Len(uint(max(length, 8) - 1)) }

func (s *spares) get(length int) []byte {
	size := sizeOf(length)
	if size > largestSpare {
		return make([]byte, length)
	}
	last := len(s.bySize[size]) - 1
	if last < 0 {
		return make([]byte, length, 1<<size)
	}
	buffer := s.bySize[size][last]
	s.bySize[size][last], s.bySize[size] = nil, s.bySize[size][:last]
	s.bytes -= cap(buffer)
	return buffer[:length]
}

// put takes only what get has returned.
func (s *spares) put(buffer []byte) {
	if size := sizeOf(cap(buffer)); size <= largestSpare && s.bytes+cap(buffer) <= spareBytes {
		s.bySize[size] = append(s.bySize[size], buffer)
		s.bytes += cap(buffer)
	}
}
