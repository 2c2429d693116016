package pmi

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/snapshot"
)

// maxSegments is the protocol's limit on a snapshot.
const maxSegments = 32

// segments is a snapshot as this process has mapped it, oldest first.
type segments []segment

type segment struct {
	table   snapshot.Segment
	mapping []byte
}

// get returns a copy of the value, which may outlive the mapping.
func (s segments) get(key string) (value string, found bool) {
	for _, segment := range slices.Backward(s) {
		if value, found := segment.table.Get(key); found {
			return string(value), true
		}
	}
	return "", false
}

// afterBarrier returns the snapshot that a barrier's reply announces, and the part of s that has no place in it. It leaves
// s as it is, for those who are reading it. If the announced one cannot be used, none is returned and ok is false.
func (s segments) afterBarrier(r reply, descriptors []int) (next, obsolete segments, ok bool) {
	if _, err := r.text("kept"); err != nil {
		return nil, s, true // This barrier has no snapshot.
	}
	kept, keptErr := r.number("kept")
	added, addedErr := r.number("added")
	// The kernel drops the descriptors for which this process has no room, so the count shows a truncation.
	if keptErr != nil || addedErr != nil || added != len(descriptors) || kept < 0 || kept > len(s) || kept+added > maxSegments {
		return nil, s, false
	}
	next = slices.Clone(s[:kept])
	for _, fd := range descriptors {
		segment, ok := mapSegment(fd)
		if !ok {
			next[kept:].unmap()
			return nil, s, false
		}
		next = append(next, segment)
	}
	return next, s[kept:], true
}

// mapSegment maps and checks the segment in fd, which stays the caller's to close.
func mapSegment(fd int) (s segment, ok bool) {
	// If the file could shrink, a read of the mapping could raise SIGBUS.
	if seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err != nil || seals&unix.F_SEAL_SHRINK == 0 {
		return segment{}, false
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return segment{}, false
	}
	// The mapping is private, because Linux before 6.7 refuses a shared one of a write-sealed memfd. The pages are shared anyway.
	mapping, err := unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return segment{}, false
	}
	table, err := snapshot.Open(mapping)
	if err != nil {
		segments{{mapping: mapping}}.unmap()
		return segment{}, false
	}
	return segment{table, mapping}, true
}

func (s segments) unmap() {
	for _, segment := range s {
		_ = unix.Munmap(segment.mapping) // It cannot fail on a whole mapping.
	}
}
