package console

import (
	"context"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// maxOpenFiles is how many regular files are written at one time.
const maxOpenFiles = 4

// Files are where output can go.
type Files interface {
	Standard(stream msg.Stream) StandardFile
	// Check says why a file cannot be written. It makes the file, and empties nothing. It may block.
	Check(name string) (sys.FileID, error)
	// Identify calls done on the loop, some time later.
	Identify(name string, done func(sys.FileID))
	// Open does not wait. The first write empties a regular file.
	Open(name string, id sys.FileID) Sink
}

// A StandardFile is mpiexec's stdout or stderr.
type StandardFile struct {
	Sink       Sink
	ID         sys.FileID
	IsTerminal bool
}

// A Sink takes one batch at a time.
type Sink interface {
	// Write borrows the batch until it calls done on the loop, some time later.
	Write(batch []byte, done func(error))
	// Progress rises whenever the reader takes something.
	Progress() int64
	// Close shows the reader of a pipe the end. It comes between batches, and any later batch fails.
	Close()
}

// Threads returns how many reads and writes a job's console can have blocked at once, but for those to named pipes.
func Threads(what spec.Job) int {
	threads := int(msg.Streams)
	if what.Node.RelaysStdin(spec.Size(what.Apps)) {
		threads++
	}
	if what.Output.Panes.Count(spec.Size(what.Apps)) > 0 { // One waits for tmux.
		threads++
	}
	if what.Watch.Events != "" {
		threads++
	}
	if what.Output.OutFile != "" || what.Output.ErrFile != "" {
		threads += maxOpenFiles
	}
	return threads
}

// SystemFiles returns the real ones. It may block.
func SystemFiles(l loop.Loop) Files { return newSystemFiles(l, [...]int{unix.Stdout, unix.Stderr}) }

type systemFiles struct {
	loop     loop.Loop
	standard [msg.Streams]StandardFile
	slots    *semaphore.Weighted // slots bounds the goroutines that use regular files at one time.
}

func newSystemFiles(l loop.Loop, fds [msg.Streams]int) *systemFiles {
	f := &systemFiles{loop: l, slots: semaphore.NewWeighted(maxOpenFiles)}
	for stream, fd := range fds {
		f.standard[stream] = StandardFile{&systemSink{loop: l, writer: &descriptor{fd: fd}}, sys.FileIDOf(fd), term.IsTerminal(fd)}
	}
	return f
}

func (f *systemFiles) Standard(stream msg.Stream) StandardFile { return f.standard[stream] }

func (*systemFiles) Check(name string) (sys.FileID, error) {
	if id := sys.FileIDAt(name); id.IsSpecial {
		return id, nil // Opening a pipe would block, or show its reader the end.
	}
	fd, err := create(name, false)
	if err != nil {
		return sys.FileID{}, err
	}
	id := sys.FileIDOf(fd)
	return id, unix.Close(fd)
}

func (f *systemFiles) Identify(name string, done func(sys.FileID)) {
	var id sys.FileID
	f.loop.Go(func() {
		_ = f.slots.Acquire(context.Background(), 1) // It fails only if its context ends.
		defer f.slots.Release(1)
		id = sys.FileIDAt(name)
	}, func() { done(id) })
}

func (f *systemFiles) Open(name string, id sys.FileID) Sink {
	if id.IsSpecial {
		return &systemSink{loop: f.loop, writer: &specialFile{name: name}}
	}
	isPassed := filepath.Dir(name) == "/dev/fd" || filepath.Dir(name) == "/proc/self/fd" // The caller has opened it as it saw fit.
	return &systemSink{loop: f.loop, writer: &regularFile{name: name, slots: f.slots, emptied: isPassed}}
}

// A writer's write blocks. It adds one to progress for each system call that has written.
type writer interface {
	write(batch []byte, progress *atomic.Int64) error
}

type systemSink struct {
	loop     loop.Loop
	writer   writer
	progress atomic.Int64
}

func (s *systemSink) Write(batch []byte, done func(error)) {
	var err error
	s.loop.Go(func() { err = s.writer.write(batch, &s.progress) }, func() { done(err) })
}

func (s *systemSink) Progress() int64 { return s.progress.Load() }

func (s *systemSink) Close() {
	if special, isSpecial := s.writer.(*specialFile); isSpecial {
		special.close()
	}
}
