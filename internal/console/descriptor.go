package console

import (
	"bytes"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A pipe takes this much whole, and makes room in steps of this size.
const smallestPiece = 4 << 10

// A descriptor is a writer to a file that is open.
type descriptor struct {
	fd      int
	piece   int // bytes a write
	widened bool
}

// write writes to a slow reader in small pieces, so that its progress shows.
func (d *descriptor) write(batch []byte, progress *atomic.Int64) error {
	d.piece = max(d.piece, smallestPiece)
	const largestPiece, slow = 256 << 10, 100 * time.Millisecond
	if len(batch) >= flood && !d.widened {
		d.widened = true
		widenPipe(d.fd, 2*largestPiece)
	}
	for len(batch) > 0 {
		piece := batch[:min(d.piece, len(batch))]
		if end := bytes.LastIndexByte(piece, '\n') + 1; end > 0 && len(piece) < len(batch) {
			piece = piece[:end] // other programs may be writing to the same file
		}
		began := time.Now()
		n, err := unix.Write(d.fd, piece)
		switch {
		case errors.Is(err, unix.EAGAIN):
			await(d.fd, unix.POLLOUT)
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		default:
			batch = batch[n:]
			progress.Add(1)
			if time.Since(began) > slow {
				d.piece = smallestPiece
			} else if n > d.piece/2 {
				d.piece = min(2*d.piece, largestPiece)
			}
		}
	}
	return nil
}

// await is for a stream that the caller has left non-blocking: the flag is not ours to change.
func await(fd int, events int16) {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, -1) // the next call meets any error again
}

// widenPipe does nothing to a file that is no pipe, or if the user's quota of pipe memory is used up.
func widenPipe(fd, size int) {
	if now, err := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0); err == nil && now < size {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size)
	}
}
