package wire

import (
	"strconv"
	"strings"
)

type framing uint8

const (
	line framing = iota
	block
	frame
)

// A Builder appends one message to a buffer, and allocates only to grow it. Each method returns the Builder to go on with.
//
// PMI-1 has no escapes, so the caller sees to it that no value holds a line feed. In a line, only the last value and
// a service's name may hold spaces. A frame takes any value, but must stay under a million bytes.
type Builder struct {
	buffer  []byte
	start   int // the offset of the message in buffer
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

// Frame starts a PMI-2 frame at the end of dst.
func Frame(dst []byte, cmd string) Builder {
	return Builder{buffer: appendDoubled(append(dst, "      cmd="...), cmd), start: len(dst), framing: frame}
}

// Text adds a field.
func (b Builder) Text(key, value string) Builder {
	if b.framing == frame {
		b.buffer = appendDoubled(b.withKey(key), value)
	} else {
		b.buffer = append(b.withKey(key), value...)
	}
	return b
}

// Int adds a field that holds a number.
func (b Builder) Int(key string, value int) Builder {
	b.buffer = strconv.AppendInt(b.withKey(key), int64(value), 10)
	return b
}

// End finishes the message, and returns the buffer.
func (b Builder) End() []byte {
	switch b.framing {
	case block:
		return append(b.buffer, "\nendcmd\n"...)
	case frame:
		var room [20]byte
		b.buffer = append(b.buffer, ';')
		data, body := b.buffer, b.start+frameHeader
		digits := strconv.AppendInt(append(room[:0], "      "...), int64(len(data)-body), 10)
		copy(data[b.start:body], digits[len(digits)-frameHeader:])
		return data
	default:
		return append(b.buffer, '\n')
	}
}

func (b Builder) withKey(key string) []byte {
	separator := [...]byte{line: ' ', block: '\n', frame: ';'}[b.framing]
	return append(append(append(b.buffer, separator), key...), '=')
}

// appendDoubled appends value with each semicolon doubled, which is how a frame escapes it.
func appendDoubled(to []byte, value string) []byte {
	for {
		part, rest, found := strings.Cut(value, ";")
		to = append(to, part...)
		if !found {
			return to
		}
		to = append(to, ";;"...)
		value = rest
	}
}
