package status

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/sys"
)

const (
	maxBacklog = 64 << 20
	// readerTime is how long the end of a job waits for a reader of its events that takes nothing.
	readerTime = 3 * time.Second
)

// An EventLog writes a job's events to a file, from a goroutine of its own, so that a slow file never holds the job up.
type EventLog struct {
	file     *os.File
	warn     func(text string) // warn is called once at most, from any goroutine.
	progress chan struct{}     // progress is signalled after each write, and closed when the writer has ended.

	mutex   sync.Mutex
	changed sync.Cond
	queue   []byte
	closing bool // closing says that no more events are taken.
}

// OpenEventLog empties the file, unless it is one that the caller has opened.
func OpenEventLog(name string, warn func(text string)) (*EventLog, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND | unix.O_NOCTTY | unix.O_NONBLOCK // Opening a pipe that has no reader would block.
	if !strings.HasPrefix(name, "/dev/fd/") && !strings.HasPrefix(name, "/dev/std") && !strings.HasPrefix(name, "/proc/") {
		flags |= os.O_TRUNC
	}
	file, err := openBesideOutput(name, flags)
	if errors.Is(err, unix.ENXIO) {
		return nil, fmt.Errorf("cannot write events to %s: it is a socket, or a pipe that nothing reads", name)
	} else if err != nil {
		return nil, fmt.Errorf("cannot write events to %s: %w", name, errors.Unwrap(err))
	}
	l := &EventLog{file: file, warn: warn, progress: make(chan struct{}, 1)}
	l.changed.L = &l.mutex
	go l.writeAll()
	return l, nil
}

// openBesideOutput shares the position of stdout or stderr in a file that they write too, or they would overwrite the events.
func openBesideOutput(name string, flags int) (*os.File, error) {
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		for i, own := range []*os.File{os.Stdout, os.Stderr} {
			if ownInfo, err := own.Stat(); err == nil && os.SameFile(info, ownInfo) {
				fd, err := sys.Duplicate(unix.Stdout + i)
				return os.NewFile(uintptr(fd), name), err
			}
		}
	}
	return os.OpenFile(name, flags, 0o666)
}

// Note queues a line. A nil EventLog takes none.
func (l *EventLog) Note(event eventlog.Entry) {
	if l == nil {
		return
	}
	fields, _ := asJSON(event) // This cannot fail, since an event has only plain values.
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.queue) > maxBacklog {
		l.giveUp(fmt.Errorf("its reader is more than %d MiB behind", maxBacklog>>20))
	} else if !l.closing {
		stamp := time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
		l.queue = fmt.Appendf(l.queue, `{"v":%d,"time":%q,"event":%q,%s`, version, stamp, event.Name(), fields[1:])
		l.changed.Signal()
	}
}

func (l *EventLog) giveUp(cause error) {
	if l.warn != nil {
		l.warn(fmt.Sprintf("warning: no more events are written to %s: %v", l.file.Name(), cause))
	}
	l.queue = nil
	l.closing = true
	l.warn = nil
	l.changed.Signal()
}

// next returns whole lines that a pipe takes in one piece, or nothing at the end.
func (l *EventLog) next() []byte {
	const pipeBuf = 4096
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for len(l.queue) == 0 && !l.closing {
		l.changed.Wait()
	}
	end := bytes.LastIndexByte(l.queue[:min(len(l.queue), pipeBuf)], '\n')
	if end < 0 {
		end = bytes.IndexByte(l.queue, '\n')
	}
	lines := l.queue[:end+1]
	l.queue = l.queue[end+1:]
	return lines
}

func (l *EventLog) writeAll() {
	defer close(l.progress)
	var err error
	for lines := l.next(); len(lines) > 0; lines = l.next() {
		var written int
		written, err = l.file.Write(lines)
		if err != nil {
			l.dropTail(written - bytes.LastIndexByte(lines[:written], '\n') - 1)
			break
		}
		select {
		case l.progress <- struct{}{}:
		default:
		}
	}
	if closeErr := l.file.Close(); err == nil { // NFS reports a full disk only at the close.
		err = closeErr
	}
	if failure, failed := errors.AsType[*fs.PathError](err); failed {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.giveUp(failure.Err)
	}
}

// dropTail takes back the part of a line that a full disk has left, so that the file still parses.
func (l *EventLog) dropTail(length int) {
	if info, err := l.file.Stat(); err == nil && length > 0 {
		_ = l.file.Truncate(info.Size() - int64(length)) // This fails for a pipe, which cannot take anything back.
	}
}

// Close waits for what is queued, for as long as some of it gets written.
func (l *EventLog) Close() {
	if l == nil {
		return
	}
	l.mutex.Lock()
	l.closing = true
	l.changed.Signal()
	l.mutex.Unlock()
	for writing := true; writing; {
		select {
		case _, writing = <-l.progress:
		case <-time.After(readerTime):
			l.mutex.Lock()
			l.giveUp(fmt.Errorf("it has taken nothing for %v", readerTime))
			l.mutex.Unlock()
			return
		}
	}
}
