package ssh

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/muster/muster/internal/sys"
)

// FuzzLoginNoise has a login's files print on both streams, before and between the agent's writes.
func FuzzLoginNoise(f *testing.F) {
	const mark = "a-random-mark"
	f.Add("Welcome\r\ndebug1: x\nssh: refused\r\n"+mark+"\npanic: y\nno line feed", "\n"+mark+" ended 1\n")
	f.Add(strings.Repeat("long ", 100), strings.Repeat("d", maxFrame+1))
	f.Fuzz(func(t *testing.T, noise, data string) {
		whole, parted := newLoginStderr(mark), newLoginStderr(mark)
		_, _ = io.WriteString(whole, noise) // it never fails
		_, _ = io.Copy(parted, iotest.OneByteReader(strings.NewReader(noise)))
		if said := whole.String(); said != parted.String() || len(said) > maxStderrLines*(sys.MaxStderrLine+2) || strings.Contains(said, "\n") {
			t.Errorf("stderr is summed up as %q, and in pieces as %q", said, parted)
		}

		var stdout bytes.Buffer
		agent := Framed(struct {
			io.Writer
			io.Closer
		}{&stdout, nil}, mark)
		for range 2 {
			stdout.WriteString(strings.ReplaceAll(noise, mark, "-")) // the login cannot know the mark
			_, _ = io.WriteString(agent, data)
		}
		got, err := io.ReadAll(&dialogue{login: &login{mark: mark}, lines: bufio.NewReaderSize(iotest.HalfReader(&stdout), 64)})
		if err != nil || string(got) != data+data {
			t.Errorf("the link got %q, %v", got, err)
		}
	})
}
