package link

import (
	"errors"
	"io"
	"sync/atomic"
)

// Ping shows that its sender is there. Every link carries it, and no handler is given it.
type Ping struct{}

// An EndedError is for a stream to return when the peer's host has said that the peer has ended, and how.
type EndedError string

func (e EndedError) Error() string { return string(e) }

// ShowsPeersEnd reports whether the error that has closed a link has come from the peer's own host. After any other, such
// as a reset or the death of ssh, the peer may still be running.
func ShowsPeersEnd(err error) bool {
	_, isTold := errors.AsType[EndedError](err)
	return isTold || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// A noticingReader notes that bytes have come.
type noticingReader struct {
	reader  io.Reader
	hasRead atomic.Bool
}

func (r *noticingReader) Read(buffer []byte) (int, error) {
	n, err := r.reader.Read(buffer)
	if n > 0 {
		r.hasRead.Store(true)
	}
	return n, err
}

// WasHeard reports whether anything has come on an attached link since the last call. Any byte counts, so a long message on
// a slow link is a sign of life too.
func (l *Link) WasHeard() bool { return l.input.hasRead.Swap(false) }
