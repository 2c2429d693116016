package wire

import (
	"bytes"
	"strconv"
)

// A PMI-2 frame starts with the length of the rest, in this many decimal digits and spaces.
const frameHeader = 6

// frameLength reports whether data may start with a frame, and gives its whole length if the header is all there.
func frameLength(data []byte) (length int, isFrame bool) {
	header := data[:min(len(data), frameHeader)]
	if len(bytes.Trim(header, " 0123456789")) > 0 {
		return 0, false
	}
	if len(header) < frameHeader {
		return frameHeader, true
	}
	body, err := strconv.Atoi(string(bytes.TrimSpace(header))) // MPICH pads on the left, and Slurm on the right
	return frameHeader + body, err == nil && body >= 0
}

// parseFrame reads pairs that each end in a semicolon, and skips what is no pair.
func (m *Message) parseFrame(body []byte) {
	for len(body) > 0 {
		pair, rest := cutPair(body)
		body = rest
		if key, value, found := bytes.Cut(pair, []byte("=")); found {
			m.add(key, value)
		}
	}
}

// cutPair splits the first pair off body, and halves its doubled semicolons. It allocates only if there are any.
func cutPair(body []byte) (pair, rest []byte) {
	for {
		part, after, _ := bytes.Cut(body, []byte(";"))
		if !bytes.HasPrefix(after, []byte(";")) {
			if pair == nil {
				return part, after
			}
			return append(pair, part...), after
		}
		pair = append(pair, body[:len(part)+1]...)
		body = after[1:]
	}
}
