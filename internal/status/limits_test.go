package status

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/internal/eventlog"
)

func TestEventsWaitForAStuckReaderUpToTheLimit(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	var warnings []string
	log, err := OpenEventLog(fmt.Sprint("/dev/fd/", writer.Fd()), func(text string) { warnings = append(warnings, text) })
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	defer reader.Close() // so that the write under way ends
	note := func(mebibytes int) {
		for range mebibytes {
			log.Note(eventlog.BarrierPassed{Barrier: strings.Repeat("x", 1<<20)})
		}
	}
	note(63)
	if len(warnings) > 0 {
		t.Fatalf("below the limit: %q", warnings)
	}
	note(10)
	if len(warnings) != 1 || !strings.Contains(warnings[0], "more than 64 MiB behind") || len(log.queue) > 0 {
		t.Errorf("past the limit: %q, and %d bytes are kept", warnings, len(log.queue))
	}
}
