package bench

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// A usage is what some processes have used so far.
type usage struct {
	cpu  time.Duration
	peak int64 // the sum of their highest resident sizes, in bytes
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// usageBelow counts a launcher and its helpers on this host, and neither ranks nor remote shells.
func usageBelow(pid int) (u usage) {
	family := sys.ReadFamily(func(p sys.Process) bool {
		return slices.Contains([]string{"load", "load-libpmi", "ssh", "sleep"}, p.Name)
	})
	for _, p := range append(family.Take(pid), sys.Process{PID: pid}) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID)) // a helper may have ended
		var cpu unix.Timespec
		if match := peakLine.FindSubmatch(status); match != nil && unix.ClockGettime(cpuClock(p.PID), &cpu) == nil {
			kilobytes, _ := strconv.ParseInt(string(match[1]), 10, 64)
			u.peak, u.cpu = u.peak+kilobytes<<10, u.cpu+time.Duration(cpu.Nano())
		}
	}
	return u
}

// cpuClock is clock_getcpuclockid.
func cpuClock(pid int) int32 { return int32(^pid<<3 | 2) }

// whileHeld runs the entrant once, and calls look when every rank has done its work and none has ended.
func (e entrant) whileHeld(load string, look func(pid int)) (err error) {
	folder, err := os.MkdirTemp("", "muster-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	gate, err := os.Create(folder + "/gate")
	if err != nil {
		return err
	}
	defer gate.Close()
	if err := errors.Join(unix.Flock(int(gate.Fd()), unix.LOCK_EX), os.WriteFile(folder+"/done", nil, 0o600)); err != nil {
		return err
	}
	pid, wait, err := e.start(append([]string{load, "hold", folder}, e.Work...))
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- wait() }()
	for {
		select {
		case err := <-ended:
			return errors.Join(err, errors.New("it ended before its ranks"))
		case <-time.After(5 * time.Millisecond):
		}
		if done, err := os.Stat(folder + "/done"); err == nil && done.Size() == int64(e.Ranks) {
			look(pid)
			return errors.Join(unix.Flock(int(gate.Fd()), unix.LOCK_UN), <-ended)
		}
	}
}

// BenchmarkIdle has ranks wait, and looks at mpiexec and its keeper.
func BenchmarkIdle(b *testing.B) {
	const few, many, settle, watch = 8, 8 + 1024, time.Second, 5 * time.Second
	t := table{{"Idle ranks", "Peak memory", "For each further rank", "CPU in " + duration(watch)}}
	var first usage
	for _, ranks := range []int{few, many} {
		var before, after usage
		check(b, entrant{ours(b).words(ranks, 0), []string{load(b), "barrier"}, ranks}.whileHeld(load(b), func(pid int) {
			time.Sleep(settle)
			before = usageBelow(pid)
			time.Sleep(watch)
			after = usageBelow(pid)
		}))
		further := ""
		if ranks == few {
			first = after
		} else {
			further = size((after.peak - first.peak) / (many - few))
		}
		t.add(ranks, size(after.peak), further, duration(after.cpu-before.cpu))
	}
	t.print(b, "idle")
}
