// These spare each start a goroutine that watches the CPU limit, and a system call for each mapping of memory.
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Mpiexec starts the ranks of a parallel job and serves them PMI. See docs/mpiexec.md.
//
// The same program runs again as a keeper, as the agent on another host, and as the viewer in a pane of tmux, so main looks
// for those roles first. This package only chooses what to do, and sets the exit status. Package cmdline reads the
// arguments, and package foreground runs the job.
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/muster/muster/internal/cmdline"
	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/foreground"
	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/panes"
	"github.com/muster/muster/internal/pool"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	jobstatus "github.com/muster/muster/internal/status"
)

func main() {
	if keeper.Invoked() {
		os.Exit(keeper.Main())
	}
	if overlay.IsAgent() {
		os.Exit(overlay.AgentMain())
	}
	if panes.IsViewer() {
		os.Exit(panes.ViewerMain())
	}
	status, err := mpiexec(os.Args[1:])
	if err != nil && err.Error() != "" { // A pool that is stopping has said why it turns jobs away.
		say(err.Error())
	}
	os.Exit(status)
}

func say(line string) { fmt.Fprintln(os.Stderr, "mpiexec:", console.Printable(line)) }

func mpiexec(args []string) (status int, err error) {
	timer := foreground.NewLaunchTimer(func(limit time.Duration) {
		say(foreground.TimeoutError(limit).Error() + "; a file, a folder or a host may not be answering")
		os.Exit(msg.StatusTimeout)
	})
	var in foreground.Membership
	command, err := cmdline.ParseWith(args, os.Environ(), cmdline.Outside{SetTimeout: timer.Set, CountParts: in.CountParts, FindPool: in.Find})
	if err != nil {
		return msg.StatusUsage, err
	}
	timer.Set(command.Job.Timeout)
	if command.Text != "" {
		return show(command.Text)
	}
	if command.Query != nil {
		return runQuery(*command.Query)
	}
	for _, warning := range command.Warnings {
		say(warning)
	}
	if !command.DryRun {
		if err := reportPID(command.PIDFile); err != nil {
			return msg.StatusInternal, fmt.Errorf("-report-pid: %w", err)
		}
	}
	if command.IsPool {
		return runPool(command, timer)
	}
	return runJob(command, timer, &in)
}

func runQuery(query spec.Query) (status int, err error) {
	text, askErr := jobstatus.Ask(query)
	status, err = show(text)
	if askErr != nil {
		return msg.StatusFailed, askErr
	}
	return status, err
}

func runPool(command cmdline.Command, timer *foreground.LaunchTimer) (status int, err error) {
	switch {
	case command.DryRun:
		text, err := foreground.DescribePool(command.Job)
		if err != nil {
			return msg.StatusInternal, err
		}
		return show(text)
	case command.IsWithinPool:
		return outcome(0, foreground.WithinPool(command.Job))
	}
	return outcome(foreground.Pool(command.Job, timer))
}

func runJob(command cmdline.Command, timer *foreground.LaunchTimer, in *foreground.Membership) (status int, err error) {
	var what spec.Job
	if command.DryRun {
		what, err = in.Preview(command.Job)
	} else {
		what, err = in.Await(command.Job, timer)
	}
	if err != nil {
		return outcome(0, err)
	}
	if command.DryRun || what.Node.Placement.ShowMap {
		text, status, err := foreground.Describe(what, in)
		if err != nil {
			return status, err
		}
		if command.DryRun {
			return show(text)
		}
		fmt.Fprint(os.Stderr, text)
	}
	return outcome(foreground.Job(what, timer, in))
}

// outcome gives an error its exit status.
func outcome(status int, err error) (int, error) {
	if _, isTimeout := errors.AsType[foreground.TimeoutError](err); isTimeout {
		return msg.StatusTimeout, err
	}
	if refusal, isRefusal := errors.AsType[*program.Refusal](err); isRefusal {
		return refusal.Status, err
	}
	if refused, isRefused := errors.AsType[pool.Refused](err); isRefused {
		return refused.Status, err
	}
	if err != nil {
		return msg.StatusInternal, err
	}
	return status, nil
}

func show(text string) (status int, err error) {
	if _, err := os.Stdout.WriteString(text); err != nil {
		return msg.StatusInternal, err
	}
	return 0, nil
}

// reportPID takes a [cmdline.Command.PIDFile].
func reportPID(file string) (err error) {
	line := fmt.Appendln(nil, os.Getpid())
	switch file {
	case "":
	case "-":
		_, err = os.Stdout.Write(line)
	case "+":
		_, err = os.Stderr.Write(line)
	default:
		err = os.WriteFile(file, line, 0o666)
	}
	return err
}
