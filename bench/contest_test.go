package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/testenv"
)

const (
	// patience is the longest that one run may take.
	patience = time.Minute
	// An entrant that has used this much time sits out the other turns.
	allowance = 20 * time.Second
)

// A contest is some commands that are timed in turns, so that each meets the same state of the machine.
type contest struct {
	Entrants []entrant
	Turns    int
	Load     string // testdata/load.c, built
}

type entrant struct {
	Launcher []string
	Work     []string
	Ranks    int
}

type result struct {
	Times   []time.Duration // ascending
	Memory  int64           // see usage
	Failure string          // of the last run that failed
}

func (c contest) hold() []result {
	results, used := make([]result, len(c.Entrants)), make([]time.Duration, len(c.Entrants))
	for turn := range c.Turns + 1 {
		for i, e := range c.Entrants {
			r, began := &results[i], time.Now()
			var err error
			switch {
			case turn == 0: // it also warms the caches
				err = e.whileHeld(c.Load, func(pid int) { r.Memory = usageBelow(pid).peak })
			case used[i] >= allowance && (len(r.Times) > 0 || r.Failure != ""):
			default:
				err = e.run()
				if err == nil {
					r.Times = append(r.Times, time.Since(began))
				}
			}
			used[i] += time.Since(began)
			if err != nil {
				r.Failure = err.Error()
			}
		}
	}
	for _, r := range results {
		slices.Sort(r.Times)
	}
	return results
}

// holdOn holds the contest on the head of a cluster, or with no hosts on this one.
func (c contest) holdOn(t testing.TB, hosts int) (results []result) {
	c.Load = load(t)
	if hosts == 0 {
		return c.hold()
	}
	self, err := os.Executable()
	check(t, err)
	order, err := json.Marshal(c)
	check(t, err)
	referee := testenv.Cluster{Nodes: hosts, Limit: time.Hour}.Command(t, self, refereeArgument)
	referee.Stdin, referee.Stderr = bytes.NewReader(order), os.Stderr
	answer, err := referee.Output()
	check(t, err)
	check(t, json.Unmarshal(answer, &results))
	return results
}

// start runs the launcher on work, with its output read from a pipe and dropped.
func (e entrant) start(work []string) (pid int, wait func() error, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	command := exec.CommandContext(ctx, e.Launcher[0], slices.Concat(e.Launcher[1:], work)...)
	var complaints strings.Builder
	command.Stdout, command.Stderr, command.WaitDelay = drain{}, &complaints, 10*time.Second
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	if err := command.Start(); err != nil {
		cancel()
		return 0, nil, err
	}
	return command.Process.Pid, func() error {
		defer cancel()
		if err := command.Wait(); ctx.Err() != nil {
			return fmt.Errorf("over %v", patience)
		} else if err != nil {
			return fmt.Errorf("%w: %.300s", err, &complaints)
		}
		return nil
	}, nil
}

func (e entrant) run() error {
	_, wait, err := e.start(e.Work)
	if err != nil {
		return err
	}
	return wait()
}

// A drain is [io.Discard] with large reads, so that the reader is not what is measured.
type drain struct{}

var drained = make([]byte, 1<<20)

func (drain) Write(data []byte) (int, error) { return len(data), nil }

func (drain) ReadFrom(r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{r}, drained)
}

func (r result) quantile(quarters int) time.Duration {
	at := (len(r.Times) - 1) * quarters
	return (r.Times[at/4] + r.Times[(at+3)/4]) / 2
}

func (r result) median() time.Duration { return r.quantile(2) }

// String gives the median, and half of the range between the quartiles.
func (r result) String() string {
	switch len(r.Times) {
	case 0:
		return r.Failure[:strings.IndexAny(r.Failure+":", ":\n")]
	case 1:
		return duration(r.median()) + ", one run"
	}
	return fmt.Sprintf("%s ±%.0f%%", duration(r.median()), 50*ratio(r.quantile(3)-r.quantile(1), r.median()))
}

func TestAResultIsItsMedianAndItsSpread(t *testing.T) {
	const ms = time.Millisecond
	for want, r := range map[string]result{
		"20.0 ms ±25%":    {Times: []time.Duration{ms, 15 * ms, 20 * ms, 25 * ms, 900 * ms}},
		"1.50 s, one run": {Times: []time.Duration{1500 * ms}},
		"exit status 1":   {Failure: "exit status 1: its words"},
		"over 1m0s":       {Failure: "over 1m0s\nit ended before its ranks"},
		"250 ms ±40%":     {Times: []time.Duration{100 * ms, 200 * ms, 300 * ms, 400 * ms}},
	} {
		if got := r.String(); got != want {
			t.Errorf("%v is shown as %q, want %q", r.Times, got, want)
		}
	}
}
