package pmix

import (
	"bytes"

	"github.com/muster/muster/internal/sys"
)

// lastWords is a helper's stderr. It keeps one line for a message: the first of a crash, or else the last.
type lastWords struct {
	line  []byte
	whole bool
}

func (w *lastWords) Write(data []byte) (int, error) {
	const most = 300
	for piece := range bytes.Lines(data) {
		if w.whole {
			if sys.StartsCrash(string(w.line)) || len(bytes.TrimSpace(piece)) == 0 {
				continue
			}
			w.line = w.line[:0]
		}
		w.line = append(w.line, piece[:min(len(piece), most-len(w.line))]...)
		w.whole = bytes.HasSuffix(piece, []byte("\n"))
	}
	return len(data), nil
}

func (w *lastWords) String() string {
	if line := bytes.TrimSpace(w.line); len(line) > 0 {
		return ": " + string(line)
	}
	return ""
}
