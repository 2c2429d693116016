package wire

import (
	"bytes"
	"errors"
)

const (
	maxLine  = 128 << 10 // with its line feed
	maxBlock = 4 << 20   // twice what Linux usually allows a command line
)

var (
	errLongLine  = errors.New("a PMI line is longer than the limit of 128 KiB")
	errLongBlock = errors.New("a PMI spawn block is longer than the limit of 4 MiB")
)

// A Decoder finds the messages in one direction of one connection. The zero value is ready for use.
type Decoder struct {
	// Frames allows PMI-2 frames beside lines. The two are told apart by their first bytes.
	Frames bool

	message Message
	// These offsets say how far an incomplete message has been searched, so that one which comes in pieces is read once.
	searched, lineStart int
}

// Decode returns the first message in data and its length in bytes. The message is valid until the next call.
//
// If data holds only a part of it, Decode returns nil, and the next call must pass the same bytes and more.
// Any text makes a message, if perhaps one without a Cmd. The only error is a message past the limit,
// 128 KiB for a line and 4 MiB for a block, after which the connection is of no further use.
func (d *Decoder) Decode(data []byte) (m *Message, length int, err error) {
	if d.Frames {
		if length, isFrame := frameLength(data); isFrame {
			return d.decodeFrame(data, length)
		}
	}
	isBlock := bytes.HasPrefix(data, []byte("mcmd="))
	length, err = d.findEnd(data, isBlock)
	if length == 0 {
		return nil, 0, err
	}
	d.searched, d.lineStart = 0, 0
	m = d.message.reset()
	if isBlock {
		m.parseBlock(data[:length])
	} else {
		m.parseLine(data[:length-1])
	}
	return m, length, nil
}

func (d *Decoder) decodeFrame(data []byte, length int) (*Message, int, error) {
	if len(data) < length {
		return nil, 0, nil
	}
	m := d.message.reset()
	m.Framed = true
	m.parseFrame(data[frameHeader:length])
	return m, length, nil
}

// findEnd returns the length of the first line or block, or 0 if it is incomplete.
func (d *Decoder) findEnd(data []byte, isBlock bool) (int, error) {
	for {
		feed := bytes.IndexByte(data[d.searched:], '\n')
		lineEnd := len(data) + 1 // Without its line feed, the line ends here at the soonest.
		if feed >= 0 {
			lineEnd = d.searched + feed + 1
		}
		switch {
		case lineEnd-d.lineStart > maxLine:
			return 0, errLongLine
		case lineEnd > maxBlock:
			return 0, errLongBlock
		case feed < 0:
			d.searched = len(data)
			return 0, nil
		case !isBlock || string(bytes.TrimSpace(data[d.lineStart:lineEnd])) == "endcmd":
			return lineEnd, nil
		}
		d.searched, d.lineStart = lineEnd, lineEnd
	}
}

func (m *Message) reset() *Message {
	const usualFields = 64 // One huge message must not enlarge a connection for good.
	if cap(m.Fields) > usualFields {
		m.Fields = nil
	}
	*m = Message{Fields: m.Fields[:0]}
	return m
}

func (m *Message) add(key, value []byte) {
	if m.Cmd == nil && string(key) == "cmd" {
		m.Cmd = value
	} else {
		m.Fields = append(m.Fields, Field{key, value})
	}
}

// parseBlock reads one pair a line. A value runs to the end of its line.
func (m *Message) parseBlock(block []byte) {
	first, rest, _ := bytes.Cut(block, []byte("\n"))
	m.Cmd = bytes.TrimSpace(first[len("mcmd="):])
	for line := range bytes.SplitSeq(rest, []byte("\n")) {
		if key, value, found := bytes.Cut(line, []byte("=")); found {
			m.Fields = append(m.Fields, Field{bytes.TrimSpace(key), value})
		}
	}
}

// parseLine reads pairs separated by spaces, and skips words that are no pair.
func (m *Message) parseLine(line []byte) {
	for len(line) > 0 {
		end := wordEnd(line)
		if equals := bytes.IndexByte(line[:end], '='); equals > 0 {
			key, rest := line[:equals], line[equals+1:]
			if isText, endingKeys := freeText(m.Cmd, key); isText {
				end = equals + 1 + m.textEnd(rest, endingKeys)
			}
			m.add(key, line[equals+1:end])
		}
		line = line[min(end+1, len(line)):]
	}
}

func wordEnd(text []byte) int {
	if space := bytes.IndexByte(text, ' '); space >= 0 {
		return space
	}
	return len(text)
}
