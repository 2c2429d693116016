// Package wire turns the bytes of a PMI connection into messages, and messages into bytes.
//
// It knows the framings of PMI-1 and PMI-2, and which fields hold free text. It does not know what a command means, and it does no I/O.
// Requests and replies have the same form, so clients and servers both use it.
package wire

import "strconv"

// A Field is one key=value pair of a message.
type Field struct {
	Key, Value []byte
}

// A Message is one request or reply. Its slices borrow from the bytes that it was decoded from.
type Message struct {
	// Cmd is the value of cmd= or mcmd=. It is empty if the message has neither.
	Cmd []byte
	// Fields are the other pairs in the order sent, repeats included.
	Fields []Field
	// Framed says that it came as a PMI-2 frame.
	Framed bool
}

// Get returns the value of the first field named key.
func (m *Message) Get(key string) (value []byte, found bool) {
	for i := range m.Fields {
		if string(m.Fields[i].Key) == key {
			return m.Fields[i].Value, true
		}
	}
	return nil, false
}

// Int returns the first field named key as a decimal number. It reports false if the field is missing or holds
// anything else.
func (m *Message) Int(key string) (n int, ok bool) {
	value, found := m.Get(key)
	if !found {
		return 0, false
	}
	n, err := strconv.Atoi(string(value))
	if err != nil {
		return 0, false
	}
	return n, true
}
