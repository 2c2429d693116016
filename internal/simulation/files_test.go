package simulation

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
)

// firstRankByte and a rank's pid make the byte that it writes. Muster's own lines are ASCII.
const firstRankByte = 128

// files are mpiexec's [console.Files].
type files struct {
	world          *world
	stdout, stderr *sink
	named          map[string]*sink
}

func newFiles(w *world) *files {
	return &files{world: w, stdout: &sink{world: w, name: "stdout", canStick: true}, stderr: &sink{world: w, name: "stderr"}, named: map[string]*sink{}}
}

// outputOf returns where a rank's stdout goes, or nil if it is not shown.
func (f *files) outputOf(group, rank int) *sink {
	switch s := f.world.scenario; {
	case s.has(showsRankZero) && (group > 0 || rank > 0):
		return nil
	case s.has(ownFiles) || s.has(ownPipes):
		return f.find(fmt.Sprintf("out.%d.%d", group, rank))
	}
	return f.stdout
}

func (f *files) find(name string) *sink {
	if f.named[name] == nil {
		f.named[name] = &sink{world: f.world, name: name, canStick: f.world.scenario.has(ownPipes)}
	}
	return f.named[name]
}

func (f *files) Standard(stream msg.Stream) console.StandardFile {
	return console.StandardFile{Sink: [...]*sink{f.stdout, f.stderr}[stream]}
}

func (f *files) id() sys.FileID { return sys.FileID{IsSpecial: f.world.scenario.has(ownPipes)} }

func (f *files) Check(string) (sys.FileID, error)            { return f.id(), nil }
func (f *files) Open(name string, _ sys.FileID) console.Sink { return f.find(name) }

func (f *files) Identify(_ string, done func(sys.FileID)) {
	f.world.mpiexec.Go(func() {}, func() { done(f.id()) })
}

// A sink is a [console.Sink] that tells each rank how much of its output has arrived.
type sink struct {
	world    *world
	name     string
	canStick bool

	stuckUntil time.Time
	failure    error
	progress   int64
}

func (s *sink) Write(batch []byte, done func(error)) {
	w := s.world
	w.at(later(s.stuckUntil, w.within(time.Millisecond)), func() {
		if w.mpiexec.isDead {
			return
		}
		err := s.failure
		if err == nil {
			s.take(batch)
		}
		w.mpiexec.run(func() { done(err) })
	})
}

func (s *sink) take(batch []byte) {
	s.progress++
	for line := range bytes.Lines(batch) {
		line = bytes.TrimSuffix(line, []byte("\n"))
		if len(line) > 0 && line[0] > firstRankByte {
			s.world.ranks[line[0]-firstRankByte-1].delivered += len(line)
		} else if said, isOwn := strings.CutPrefix(string(line), "mpiexec: "); isOwn {
			s.world.note("mpiexec says: %s", said)
			s.world.said = append(s.world.said, said)
		}
	}
}

func (s *sink) Progress() int64 { return s.progress }
func (*sink) Close()            {}

const (
	inputPiece = 16
	inputSize  = 15 * inputPiece // Each byte of the input is its own offset.
)

// An input is mpiexec's [console.Input].
type input struct {
	world  *world
	offset int // of a file, or how much has been taken from a pipe
}

func (in *input) Kind() console.InputKind {
	if in.world.scenario.has(stdinFile) {
		return console.FileInput
	}
	return console.PipeInput
}

func (in *input) Read(offset int, done func(console.Piece)) {
	in.world.mpiexec.soon(func() {
		if in.Kind() == console.PipeInput {
			offset = in.offset
			in.offset = min(in.offset+inputPiece, inputSize)
		}
		piece := console.Piece{Limit: 1} // It is understated, so that little reading opens the window.
		for at := offset; at < min(offset+inputPiece, inputSize); at++ {
			piece.Data = append(piece.Data, byte(at))
		}
		done(piece)
	})
}

func (in *input) LeaveAt(offset int) { in.offset = offset }
func (*input) TakeKeys(bool)         {}
