package console

import (
	"bytes"
	"fmt"
	"time"

	"github.com/muster/muster/internal/spec"
)

// A label is the prefix of one rank's lines in one outlet.
type label struct {
	pattern spec.Pattern
	origin  spec.Origin
	redraws bool // The label follows a carriage return too, since on a terminal that would overwrite it.
}

// newLabel returns nil if lines are to have no label.
func newLabel(options spec.Output, origin spec.Origin, terminal bool) *label {
	if options.Prefix == "" {
		return nil
	}
	origin.Host = Printable(origin.Host)
	l := &label{pattern: options.Prefix, origin: origin, redraws: terminal}
	if terminal && options.Color {
		colors := [...]int{36, 32, 33, 35, 34} // They are cyan, green, yellow, magenta and blue. Red would look like an error.
		l.pattern = spec.Pattern(fmt.Sprintf("\x1b[%dm%s\x1b[0m", colors[origin.Rank%len(colors)], l.pattern))
	}
	return l
}

// appendLabelled appends data, which follows the byte last in its outlet, with the label at the start of each line.
func (l *label) appendLabelled(to []byte, last byte, data []byte) []byte {
	l.origin.Now = time.Now()
	var room [64]byte
	prefix := l.pattern.Append(room[:0], l.origin)
	for len(data) > 0 {
		if last == '\n' || (l.redraws && last == '\r' && data[0] != '\n' && data[0] != '\r') {
			to = append(to, prefix...)
		}
		end := bytes.IndexByte(data, '\n')
		if l.redraws {
			end = bytes.IndexAny(data, "\r\n")
		}
		if end < 0 {
			end = len(data) - 1
		}
		to = append(to, data[:end+1]...)
		last = data[end]
		data = data[end+1:]
	}
	return to
}
