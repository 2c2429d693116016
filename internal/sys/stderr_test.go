package sys_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/muster/muster/internal/sys"
)

func TestStderrTail(t *testing.T) {
	const noThread = "runtime: failed to create new OS thread (have 5 already; errno=11)"
	long := strings.Repeat("x", sys.MaxStderrLine)
	for _, test := range []struct {
		keep       int
		said, want string
	}{
		{0, "", ""},
		{0, "a\n b \r\n\n \n", "b"},
		{0, "a\nno line feed", "no line feed"},
		{0, "a\n" + long + "more\n", long},
		{3, "a\nb\nc\nb\nd", "b; c; d"},
		{3, "a\nnoise\nb\n", "a; b"},
		{3, "a\npanic: b\n\ngoroutine 1\nfatal error: c\nd", "panic: b"},
		{0, "SIGQUIT: quit\nPC=0x1\n", "SIGQUIT: quit"},
		{0, "a\n" + noThread + "\nfatal error: newosproc\n", noThread},
	} {
		for _, from := range []io.Reader{strings.NewReader(test.said), iotest.OneByteReader(strings.NewReader(test.said))} {
			tail := sys.StderrTail{Keep: test.keep, Filter: func(line string) bool { return line != "noise" }}
			_, err := io.Copy(&tail, from)
			check(t, err)
			if got := tail.String(); got != test.want || tail.LacksThreads() != (test.want == noThread) {
				t.Errorf("of %q it keeps %q, want %q; its lack of threads is %v", test.said, got, test.want, tail.LacksThreads())
			}
		}
	}
}
