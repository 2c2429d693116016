package pmix

import (
	"encoding/binary"
	"io"
)

// tappedBytes is how much of a body a tap shows. A greeting fits, and so does the start of a fence.
const tappedBytes = 512

// A tap shows the start of each message that is read from a connection. It neither changes nor delays a byte, so a
// connection works even if the tap misreads it.
type tap struct {
	io.ReadWriteCloser
	show func(tag uint32, body []byte) // The body is only lent.

	order   binary.ByteOrder // of the next header; only a greeting's is not big-endian
	skipped int              // bytes that come before the next header
	held    []byte           // of the present message
}

func (t *tap) Read(buffer []byte) (int, error) {
	n, err := t.ReadWriteCloser.Read(buffer)
	for data := buffer[:n]; len(data) > 0; {
		data = data[t.take(data):]
	}
	return n, err
}

// take returns how many of the bytes it has used.
func (t *tap) take(data []byte) (used int) {
	if t.skipped > 0 {
		used = min(t.skipped, len(data))
		t.skipped -= used
		return used
	}
	used = min(t.wanted()-len(t.held), len(data))
	t.held = append(t.held, data[:used]...)
	if len(t.held) == t.wanted() {
		body := t.held[headerSize:]
		t.show(t.order.Uint32(t.held[tagAt:]), body)
		t.skipped = t.bodyLength() - len(body)
		t.order, t.held = binary.BigEndian, t.held[:0]
	}
	return used
}

// wanted is how many bytes of the present message are to be held, as far as is known yet.
func (t *tap) wanted() int {
	if len(t.held) < headerSize {
		return headerSize
	}
	return headerSize + min(t.bodyLength(), tappedBytes)
}

func (t *tap) bodyLength() int { return int(t.order.Uint32(t.held[lengthAt:])) }
