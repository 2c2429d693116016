package keeper

import (
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// A notifier sends the keeper's notices, from any goroutine. [Keeper.dispatch] reads them. Most have no error to give,
// since the keeper learns of its node's end from the socket for orders.
type notifier struct{ socket int }

// started sends copies of the node's ends of a rank's descriptors.
func (n notifier) started(id ID, pid int, d *rankDescriptors) error {
	notice := newRecord(noticeStarted).int(int(id)).int(pid).bool(d.hasTerminal).ints(d.files)
	return sys.SendPacket(n.socket, notice.sealed(), d.nodeEnds...)
}

func (n notifier) failed(id ID, cause error) {
	n.send(newRecord(noticeFailed).int(int(id)).int(int(errnoOf(cause))))
}

func (n notifier) changed(id ID, change sys.Change) {
	n.send(newRecord(noticeChanged).int(int(id)).int(int(change.Status)).int(int(change.CPU.Microseconds())).int(int(change.PeakMemory)))
}

// expired waits only a moment, since the node is stuck and its socket may be full.
func (n notifier) expired() {
	sent := make(chan struct{})
	go func() {
		n.send(newRecord(noticeExpired))
		close(sent)
	}()
	select {
	case <-sent:
	case <-time.After(100 * time.Millisecond):
	}
}

func (n notifier) leftovers(found Processes) { n.send(newRecord(noticeLeftovers).processes(found)) }
func (n notifier) rests()                    { n.send(newRecord(noticeRests)) }
func (n notifier) bye(survivors Processes)   { n.send(newRecord(noticeBye).processes(survivors)) }
func (n notifier) send(notice record)        { _ = sys.SendPacket(n.socket, notice.sealed()) }

func errnoOf(err error) syscall.Errno {
	if errno, found := errors.AsType[syscall.Errno](err); found {
		return errno
	}
	return unix.EINVAL
}
