package console

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

// A bench drives a merger by a clock of its own.
type bench struct {
	merger
	now     time.Time
	sources [4]source
}

func newBench() *bench {
	b := &bench{merger: merger{shared: true}, now: time.Unix(1, 0)}
	for rank := range b.sources {
		b.sources[rank].proc = msg.Proc{Rank: rank}
	}
	return b
}

func (b *bench) write(rank int, text string) { b.add(b.now, &b.sources[rank], []byte(text)) }
func (b *bench) close(rank int)              { b.end(b.now, &b.sources[rank]) }

func (b *bench) pass(d time.Duration) {
	until := b.now.Add(d)
	for !b.wake.IsZero() && !b.wake.After(until) {
		if b.wake.After(b.now) {
			b.now = b.wake
		}
		b.advance(b.now)
	}
	b.now = until
}

func TestMerging(t *testing.T) {
	block := strings.Repeat("x", 4000) + "\n" + strings.Repeat("y", 95)
	for _, test := range []struct {
		name  string
		story func(b *bench)
		want  string
	}{
		{"a line in two quick writes", func(b *bench) { b.write(0, "a"); b.write(1, "b\n"); b.write(0, "c\n") }, "b\nac\n"},
		{"a prompt shows", func(b *bench) { b.write(0, "N? "); b.pass(promptDelay) }, "N? "},
		{"others wait for a slow line", func(b *bench) {
			b.write(0, "a")
			b.pass(time.Hour)
			b.write(1, "b\n")
			b.pass(lineWait - 1)
			b.write(0, "c\nd\n")
		}, "ac\nb\nd\n"},
		{"but not for long", func(b *bench) {
			b.write(0, "a")
			b.pass(time.Hour)
			b.write(1, "b\n")
			b.pass(lineWait)
			b.write(0, "c\n")
		}, "a\nb\nc\n"},
		{"two slow lines", func(b *bench) {
			b.write(0, "a")
			b.write(1, "b")
			b.pass(promptWait - 1)
			b.write(1, "1\n")
			b.write(0, "0\n")
		}, "a0\nb1\n"},
		{"a second prompt shows in the end", func(b *bench) { b.write(0, "a"); b.write(1, "b"); b.pass(promptWait) }, "a\nb"},
		{"a progress bar holds up no line", func(b *bench) {
			b.write(0, "\r1%")
			b.pass(promptDelay)
			b.write(0, "\r2%")
			b.write(1, "b\n")
		}, "\r1%\r2%\nb\n"},
		{"the end of a full buffer is no prompt", func(b *bench) {
			b.write(0, block)
			b.pass(time.Hour)
			b.write(1, "b\n")
			b.write(0, "z\n")
		}, block[:4001] + "b\n" + block[4001:] + "z\n"},
		{"last lines without an end", func(b *bench) { b.write(0, "a"); b.write(1, "b"); b.close(1); b.close(0) }, "b\na"},
		{"a message waits for no one", func(b *bench) {
			b.write(0, "a")
			b.pass(promptDelay)
			b.write(1, "last words\n")
			b.interject(b.now, []byte("verdict\n"))
		}, "a\nlast words\nverdict\n"},
	} {
		b := newBench()
		test.story(b)
		if string(b.ready) != test.want {
			t.Errorf("%s: got %q, want %q", test.name, b.ready, test.want)
		}
	}
}

func TestEndlessLinesAreHeldInBoundedMemory(t *testing.T) {
	b, piece, out := newBench(), strings.Repeat("x", 64<<10), 0
	const pieces = 4 * maxHeld / (64 << 10)
	for i := range pieces {
		b.write(i%len(b.sources), piece)
		out += strings.Count(string(b.ready), "x")
		b.ready = nil
		if (i+1)*len(piece)-out > maxHeld {
			t.Fatalf("%d bytes are held", (i+1)*len(piece)-out)
		}
	}
}

func TestRanksNeverShareALineAndNothingIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := newBench()
		longest := rapid.SampledFrom([]time.Duration{promptDelay, 2 * promptWait}).Draw(t, "longest pause")
		var written [len(b.sources)]string
		for range rapid.IntRange(0, 30).Draw(t, "writes") {
			rank := rapid.IntRange(0, len(written)-1).Draw(t, "rank")
			text := rapid.StringMatching(fmt.Sprintf(`(%d\n?){1,3}`, rank)).Draw(t, "text")
			written[rank] += text
			b.write(rank, text)
			b.pass(time.Duration(rapid.Int64Range(0, int64(longest)).Draw(t, "pause")))
		}
		for rank := range written {
			b.close(rank)
		}
		var lines [len(written)][]string
		for _, line := range strings.Fields(string(b.ready)) {
			if strings.Trim(line, line[:1]) != "" {
				t.Fatalf("mixed line %q", line)
			}
			lines[line[0]-'0'] = append(lines[line[0]-'0'], line)
		}
		for rank, text := range written {
			want := strings.Fields(text)
			mayBeBroken := longest > promptDelay
			if strings.Join(lines[rank], "") != strings.Join(want, "") || (!mayBeBroken && !slices.Equal(lines[rank], want)) {
				t.Fatalf("rank %d wrote %q, and %q came out", rank, want, lines[rank])
			}
		}
	})
}

func TestOneRanksBytesPassUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := newBench()
		pieces := rapid.SliceOf(rapid.StringMatching("[a\r\n\x00]{1,5}")).Draw(t, "pieces")
		for _, piece := range pieces {
			b.write(0, piece)
			b.pass(rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(t, "pause"))
		}
		b.close(0)
		if string(b.ready) != strings.Join(pieces, "") {
			t.Fatalf("got %q", b.ready)
		}
	})
}
