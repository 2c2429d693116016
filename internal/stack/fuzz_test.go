package stack

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzBacktrace(f *testing.F) {
	f.Add("TID 7:\n#0  0x00007f2b poll - /lib/libc.so.6\n#1  0x00007f2c PMPI_Barrier@@V1 - /lib/libmpi.so\n#2  0x01 - /a\n#3  0x02 main - /a\n")
	f.Add("#0  0x00007f2b in ?? () from /lib/libx.so\n#1  (anonymous namespace)::solve (n=...) at a.cc:3\n#2  0x1 in ?? ()")
	f.Fuzz(func(t *testing.T, output string) {
		frames := parse(output)
		if noisy := parse("warning: no symbols\n" + output + "\n[Inferior 1 detached]\n"); len(noisy) < len(frames) || len(frames) > strings.Count("\n"+output, "\n#") {
			t.Errorf("%d frames, and %d among other lines", len(frames), len(noisy))
		}
		calls := names(shorten(frames))
		if len(calls) > len(frames) || (len(calls) == 0) != (len(frames) == 0) {
			t.Errorf("%q were shortened to %q", frames, calls)
		}
		for _, call := range calls {
			if call == "" || utf8.RuneCountInString(call) > 100 || strings.Contains(call, "\n") {
				t.Errorf("the call %q is not one short line", call)
			}
		}
	})
}
