package job

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
)

// count puts a number before a noun, and the noun in the plural if need be.
func count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "s"):
		return fmt.Sprintf("%d %ses", n, noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func signalName(signal syscall.Signal) string {
	return cmp.Or(unix.SignalName(signal), "signal "+strconv.Itoa(int(signal)))
}

func describeProcesses(p msg.Processes) string {
	if p.PID == 0 {
		return "a process that cannot be seen"
	}
	one := fmt.Sprintf("%s, pid %d", p.Name, p.PID)
	if p.Count > 1 {
		one += ", among others"
	}
	return fmt.Sprintf("%s (%s)", count(p.Count, "process"), one)
}

// stoppingClause ends a line that says why the job stops. Ranks that have dialled in cannot be stopped, only cut off.
func stoppingClause(arrival place.Arrival, ranks int, noun string) string {
	switch {
	case ranks <= 0:
		return ""
	case arrival == place.Dialling:
		return "; disconnecting " + count(ranks, noun)
	}
	return "; stopping " + count(ranks, noun)
}
