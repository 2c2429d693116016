// Package streams is a node's end of its ranks' stdin, stdout and stderr. Package console is the user's end.
//
// [Output] reads no faster than the job gives credit, and [Input] takes no more than its slowest reader has room for, so
// neither holds much memory. They work on the interfaces [ReadEnd] and [WriteEnd], whose real ones are descriptors.
//
// Everything here belongs to the event loop.
package streams

import "errors"

// ErrNotReady is what a read or a write gives that would have to wait.
var ErrNotReady = errors.New("not ready")

// An End is a node's end of a pipe or a terminal.
type End interface {
	// Await has ready called for as long as the end can be read, or written. With nil, nothing is called any more.
	Await(ready func()) error
}

// A ReadEnd is where a rank's output arrives.
type ReadEnd interface {
	End
	// Read returns 0 at the end of the stream, or with [ErrNotReady].
	Read(buffer []byte) (int, error)
	// OtherEnd returns the name that /proc gives the ranks' end, or "" if no process has that open any more.
	OtherEnd() (name string, isTerminal bool)
	Close()
}

// A WriteEnd leads to a rank's stdin.
type WriteEnd interface {
	End
	// Write returns 0 once nothing can read it any more, or with [ErrNotReady].
	Write(data []byte) (int, error)
	IsTerminal() bool
	// ReadsLines reports whether a terminal hands its input over by lines.
	ReadsLines() bool
	// WantsInput reports whether the rank seems to be waiting for input.
	WantsInput() bool
	// Unread returns how many bytes have been written and not read. For a terminal it is 0.
	Unread() int
	// EndInput shows the rank the end, after what has been written. Only Unread and TakeBack may follow.
	EndInput()
	// TakeBack returns the unread bytes. It is the last call.
	TakeBack() []byte
}
