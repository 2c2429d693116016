package pmi

import (
	"github.com/muster/muster/wire"
)

const (
	// maxHeld bounds the memory of the held puts. When it is reached they are sent and forgotten.
	maxHeld = 4 << 20
	// heldOverhead is about what a put costs beside its text.
	heldOverhead = 96

	// A whole batch is sent before any of its replies is read. Those must fit the 64 KiB that the server keeps for
	// a rank, or it would stop reading, and each side would wait for the other.
	maxBatchPuts  = 256
	maxBatchBytes = 64 << 10 // A batch's last put may exceed it.
)

// heldPuts is this rank's recent puts under Muster. Each is held, then sent, then answered, and at last forgotten, all in
// the order in which they were made. So a count says how far each step has got.
type heldPuts struct {
	queue  []field        // the puts that are not yet forgotten, oldest first
	newest map[string]int // the number of each key's last put in queue, from 0
	size   int            // of queue, as heldSize counts it

	forgotten, answered, sent int
}

// made returns the number of puts so far.
func (h *heldPuts) made() int { return h.forgotten + len(h.queue) }

func heldSize(put field) int { return len(put.key) + len(put.value) + heldOverhead }

// add holds a put if there is room, and reports whether there was.
func (h *heldPuts) add(put field) bool {
	if h.size+heldSize(put) > maxHeld {
		return false
	}
	if h.newest == nil {
		h.newest = map[string]int{}
	}
	h.newest[put.key] = h.made()
	h.queue = append(h.queue, put)
	h.size += heldSize(put)
	return true
}

func (h *heldPuts) at(number int) field { return h.queue[number-h.forgotten] }

func (h *heldPuts) get(key string) (value string, found bool) {
	number, found := h.newest[key]
	if !found {
		return "", false
	}
	return h.at(number).value, true
}

// nextBatch returns requests for some of the unsent puts among the first upTo, and counts them as sent.
func (h *heldPuts) nextBatch(kvsname string, upTo int) (requests []byte, count int) {
	for ; h.sent < upTo && count < maxBatchPuts && len(requests) < maxBatchBytes; count++ {
		put := h.at(h.sent)
		requests = putRequest(requests, kvsname, put.key, put.value)
		h.sent++
	}
	return requests, count
}

// forget drops what is left of the first upTo puts, which must have been answered.
func (h *heldPuts) forget(upTo int) {
	count := max(upTo-h.forgotten, 0)
	for _, put := range h.queue[:count] {
		if h.newest[put.key] == h.forgotten {
			delete(h.newest, put.key)
		}
		h.size -= heldSize(put)
		h.forgotten++
	}
	clear(h.queue[:count])
	h.queue = h.queue[count:]
}

func putRequest(dst []byte, kvsname, key, value string) []byte {
	return wire.Line(dst, "put").Text("kvsname", kvsname).Text("key", key).Text("value", value).End()
}
