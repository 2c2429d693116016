package pmix

import (
	"encoding/binary"
	"io"
)

// A message of PMIx starts with a header, which has a tag and the length of the body. A reply has its request's tag.
// The form is libpmix's own and is not published, so the relay passes on unchanged whatever it does not recognize.
const (
	headerSize = 16
	tagAt      = 4
	lengthAt   = 8

	// heldBytes is how much of a message the relay holds at a time.
	heldBytes = 4 << 10
)

// A message has been read up to heldBytes. The rest of a longer one is still in its connection.
type message struct {
	start []byte // the header and the first of the body
	rest  io.LimitedReader
}

// readGreeting reads a client's first message, whose header is in the machine's own byte order.
func readGreeting(from io.Reader) (message, error) { return readIn(binary.NativeEndian, from) }

// readMessage reads any later message. The last one must have been written or discarded.
func readMessage(from io.Reader) (message, error) { return readIn(binary.BigEndian, from) }

func readIn(order binary.ByteOrder, from io.Reader) (message, error) {
	header := make([]byte, headerSize)
	if _, err := io.ReadFull(from, header); err != nil {
		return message{}, err
	}
	length := int64(order.Uint32(header[lengthAt:]))
	held := min(length, heldBytes)
	m := message{start: append(header, make([]byte, held)...), rest: io.LimitedReader{R: from, N: length - held}}
	_, err := io.ReadFull(from, m.body())
	return m, err
}

func (m *message) tag() uint32 { return binary.BigEndian.Uint32(m.start[tagAt:]) }

// body returns as much of the body as is held. A change to it changes the message.
func (m *message) body() []byte { return m.start[headerSize:] }

func (m *message) isWhole() bool { return m.rest.N == 0 }

func (m *message) writeTo(to io.Writer) error {
	if _, err := to.Write(m.start); err != nil || m.isWhole() {
		return err
	}
	return copyAll(to, &m.rest)
}
