package wire

import "strconv"

type framing uint8

const (
	line framing = iota
	block
)

// A Builder appends one message to a buffer, and allocates only to grow it. Each method returns the Builder to go on with.
//
// PMI-1 has no escapes, so the caller sees to it that no value holds a line feed. In a line, only the last value and
// a service's name may hold spaces.
type Builder struct {
	buffer  []byte
	framing framing
}

// Line starts a PMI-1 line at the end of dst.
func Line(dst []byte, cmd string) Builder {
	return Builder{buffer: append(append(dst, "cmd="...), cmd...), framing: line}
}

// Block starts a PMI-1 block at the end of dst: one field a line, as spawn is sent.
func Block(dst []byte, cmd string) Builder {
	return Builder{buffer: append(append(dst, "mcmd="...), cmd...), framing: block}
}

// Text adds a field.
func (b Builder) Text(key, value string) Builder {
	b.buffer = append(b.withKey(key), value...)
	return b
}

// Int adds a field that holds a number.
func (b Builder) Int(key string, value int) Builder {
	b.buffer = strconv.AppendInt(b.withKey(key), int64(value), 10)
	return b
}

// End finishes the message, and returns the buffer.
func (b Builder) End() []byte {
	if b.framing == block {
		return append(b.buffer, "\nendcmd\n"...)
	}
	return append(b.buffer, '\n')
}

func (b Builder) withKey(key string) []byte {
	separator := byte(' ')
	if b.framing == block {
		separator = '\n'
	}
	return append(append(append(b.buffer, separator), key...), '=')
}
