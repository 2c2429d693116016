package streams_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/streams"
	"github.com/muster/muster/internal/testenv/fakeloop"
)

// An end is one of a pipe or a terminal, for reading or for writing.
type end struct {
	ready    func()
	isClosed bool

	unread int // bytes that a rank has written

	room       int // for bytes to the rank
	written    string
	taken      int // of those, by the rank
	isTerminal bool
	isAwaited  bool // by a rank that reads
}

func (e *end) Await(ready func()) error {
	e.ready = ready
	return nil
}

func (e *end) Close()                 { e.isClosed = true }
func (*end) OtherEnd() (string, bool) { return "pipe:[1]", false }
func (e *end) IsTerminal() bool       { return e.isTerminal }
func (*end) ReadsLines() bool         { return true }
func (e *end) WantsInput() bool       { return e.isAwaited }

func (e *end) EndInput()        { e.isClosed = true }
func (e *end) Unread() int      { return len(e.written) - e.taken }
func (e *end) TakeBack() []byte { return []byte(e.written[e.taken:]) }

func (e *end) Read(buffer []byte) (int, error) {
	if e.unread == 0 {
		return 0, streams.ErrNotReady
	}
	n := min(e.unread, len(buffer))
	e.unread -= n
	return n, nil
}

func (e *end) Write(data []byte) (int, error) {
	if e.room == 0 {
		return 0, streams.ErrNotReady
	}
	n := min(e.room, len(data))
	e.room -= n
	e.written += string(data[:n])
	return n, nil
}

func TestOutputMovesAgainstTheCreditOfItsOwnStream(t *testing.T) {
	var pieces []string
	output := streams.NewOutput(func(report msg.Report) {
		piece := report.(msg.Output)
		pieces = append(pieces, fmt.Sprintf("%d.%d:%d", piece.Rank, piece.Stream, len(piece.Data)))
	}, func() { pieces = append(pieces, "ended") })
	expect := func(want ...string) {
		t.Helper()
		if !slices.Equal(pieces, want) {
			t.Fatalf("got %q, want %q", pieces, want)
		}
		pieces = nil
	}
	flood, quiet, errors := &end{unread: msg.OutputWindow + 1}, &end{unread: 2}, &end{unread: 3}
	output.Add(msg.Proc{}, msg.Stdout, flood).Flush()
	expect(slices.Repeat([]string{"0.0:65536"}, 8)...)

	output.Add(msg.Proc{Rank: 1}, msg.Stdout, quiet).Flush()
	output.Add(msg.Proc{Rank: 1}, msg.Stderr, errors).Flush()
	expect("1.1:3")
	if flood.ready != nil || quiet.ready != nil {
		t.Error("a stream without credit would keep the loop busy")
	}

	output.Seal()
	expect("1.1:0")
	output.Credit(msg.Credit{Stream: msg.Stdout, Bytes: 100})
	expect("0.0:1", "0.0:0", "1.0:2", "1.0:0", "ended")
}

func TestInputWaitsForItsSlowestReaderOnlyWhenThatIsFarBehind(t *testing.T) {
	var answers []int
	input := streams.NewInput(new(fakeloop.Loop), spec.Node{}, func(report msg.Report) { answers = append(answers, report.(msg.InputTaken).Readers) })
	quick, slow := &end{room: 1 << 30}, new(end)
	input.Add(msg.Proc{}, quick)
	slowReader := input.Add(msg.Proc{Rank: 1}, slow)
	piece := []byte(strings.Repeat("x", 8<<20))
	input.Obey(msg.Input{Data: piece})
	input.Obey(msg.Input{Data: piece})
	if !slices.Equal(answers, []int{2}) || len(quick.written) != 16<<20 {
		t.Fatalf("the answers are %v, and the quick reader has %d bytes", answers, len(quick.written))
	}
	slow.room = 1 << 20
	slow.ready()
	slowReader.Close()
	input.Obey(msg.Input{})
	if !slices.Equal(answers, []int{2, 2, 0}) || !quick.isClosed {
		t.Errorf("the answers are %v, and closed is %v", answers, quick.isClosed)
	}
}

func TestATerminalGetsCtrlDWhereOneWasTyped(t *testing.T) {
	input := streams.NewInput(new(fakeloop.Loop), spec.Node{}, func(msg.Report) {})
	terminal := &end{room: 100, isTerminal: true}
	input.Add(msg.Proc{}, terminal)
	for _, piece := range []string{"line\n", "part", "", "more\n"} {
		input.Obey(msg.Input{Data: []byte(piece)})
	}
	if want := "line\npart\x04\x04more\n"; terminal.written != want {
		t.Errorf("got %q, want %q", terminal.written, want)
	}
}

func TestATypedLineIsAskedForWhenARankWantsIt(t *testing.T) {
	var loop fakeloop.Loop
	answers := 0
	input := streams.NewInput(&loop, spec.Node{}, func(msg.Report) { answers++ })
	terminal := &end{isTerminal: true}
	input.Add(msg.Proc{}, terminal)
	input.Obey(msg.Input{Offer: true})
	loop.Pass(time.Second)
	before := answers
	terminal.isAwaited = true
	loop.Pass(time.Second)
	if before != 0 || answers != 1 {
		t.Errorf("%d answers before the rank reads, and %d after", before, answers)
	}
}

func TestEachPieceIsAnsweredAsTheReaderNearsItsEnd(t *testing.T) {
	const size = 64 << 10
	answers := 0
	input := streams.NewInput(new(fakeloop.Loop), spec.Node{Stdin: spec.Ranks{List: []int{0}}}, func(msg.Report) { answers++ })
	pipe := new(end)
	input.Add(msg.Proc{}, pipe)
	for range 4 {
		input.Obey(msg.Input{Data: make([]byte, size)})
	}
	for read := range 4 {
		if answers != read {
			t.Fatalf("%d pieces are answered when %d are read", answers, read)
		}
		pipe.room = size
		pipe.ready()
	}
}
