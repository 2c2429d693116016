// Package textfile reads the files that people write for Muster, whichever editor saved them. It deals with encodings and
// line ends, and leaves the grammar to its callers. [Read] may block, so it is not for an event loop.
package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLong says that a file holds more text than its reader allows. It may have no end at all.
var ErrTooLong = errors.New("the file is too long")

// ErrNUL says that a text has a NUL byte. The caller that finds one wraps this error with its position.
var ErrNUL = errors.New("a NUL byte; this is not text in UTF-8, or in UTF-16 with a byte-order mark")

// WithLineFeeds replaces the line ends of Windows and of old Macs.
func WithLineFeeds(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
}

// Read returns a file's text, of at most limit bytes. A byte-order mark selects UTF-8 or UTF-16, and is dropped; without one
// the bytes are returned as they are. Errors leave it to the caller to name the file.
func Read(name string, limit int) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", withoutName(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if err != nil {
		return "", withoutName(err)
	}
	if len(text) > limit {
		return "", ErrTooLong
	}
	return string(text), nil
}

func withoutName(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return path.Err
	}
	return err
}
