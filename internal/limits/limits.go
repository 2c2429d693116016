// Package limits keeps a process that holds ranks within the system's limits on descriptors and processes, and names the
// limit that is behind an error.
//
// Everything here belongs to the event loop.
package limits

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// Behind names the system's limit that has caused err, with its value. It returns "" if no limit has.
func Behind(err error) string {
	switch {
	case errors.Is(err, unix.EAGAIN):
		return sys.This().ProcessLimit().String()
	// A fork gives EBADF when a descriptor that the caller passed is so high that there is no number above it.
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.EBADF), errors.Is(err, unix.ETOOMANYREFS):
		_, hard := sys.DescriptorLimit()
		return fmt.Sprintf("the limit of %d open files (ulimit -Hn)", hard)
	case errors.Is(err, unix.ENFILE):
		return fmt.Sprintf("the system's limit of %d open files (fs.file-max)", sys.This().FileLimit())
	}
	return ""
}

// Explain returns the text of err, or else lead and the limit that has caused it.
func Explain(err error, lead string) string {
	if limit := Behind(err); limit != "" {
		return lead + limit
	}
	return err.Error()
}
