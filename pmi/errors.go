package pmi

import (
	"errors"
	"strings"
)

// Test for these errors with [errors.Is].
var (
	// ErrNotFound means that a key, a space or a service does not exist.
	ErrNotFound = errors.New("not found")
	// ErrExists means that a service is published already, or that a key has a value that cannot be replaced.
	ErrExists = errors.New("exists already")
	// ErrFinalized means that Finalize has been called on the Client.
	ErrFinalized = errors.New("the client has been finalized")
	// ErrOutOfStep means that the ranks are not all in the same call of Allgather, as after the restart of one of them.
	ErrOutOfStep = errors.New("the ranks are out of step")
)

// A refusal is a reply with a nonzero rc. It holds the server's reason, which may be empty.
type refusal string

func (r refusal) Error() string {
	if r == "" {
		return "the server refused, and gave no reason"
	}
	return strings.ReplaceAll(string(r), "_", " ")
}

// refusedFor reports whether err is a refusal for one of the reasons.
func refusedFor(err error, reasons ...string) bool {
	for _, reason := range reasons {
		if errors.Is(err, refusal(reason)) {
			return true
		}
	}
	return false
}

// isMiss reports whether a look-up failed because nothing is there. Hydra 5 gives no reason for that.
func isMiss(err error) bool {
	r, refused := errors.AsType[refusal](err)
	return refused && (r == "" || strings.HasSuffix(string(r), "not_found"))
}
