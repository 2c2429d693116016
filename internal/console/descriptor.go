package console

import (
	"bytes"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// smallestPiece is how much a pipe takes whole. It makes room in steps of this size.
const smallestPiece = 4 << 10

// A descriptor is a writer to a file that is open.
type descriptor struct {
	fd      int
	piece   int // piece is the most bytes in one write.
	widened bool
}

// write writes to a slow reader in small pieces, so that its progress shows.
func (d *descriptor) write(batch []byte, progress *atomic.Int64) error {
	d.piece = max(d.piece, smallestPiece)
	const largestPiece, slow = 256 << 10, 100 * time.Millisecond
	if len(batch) >= flood && !d.widened {
		d.widened = true
		sys.WidenPipe(d.fd, 2*largestPiece)
	}
	for len(batch) > 0 {
		piece := batch[:min(d.piece, len(batch))]
		if end := bytes.LastIndexByte(piece, '\n') + 1; end > 0 && len(piece) < len(batch) {
			piece = piece[:end] // Other programs may be writing to the same file.
		}
		began := time.Now()
		n, err := unix.Write(d.fd, piece)
		switch {
		case errors.Is(err, unix.EAGAIN): // The caller has left the stream non-blocking, and that is not ours to change.
			sys.AwaitWritable(d.fd)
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
