package run

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// How long a reader may take nothing before its output is dropped: after a signal or a timeout, and after a second signal.
const (
	shortPatience = 3 * time.Second
	lastPatience  = 100 * time.Millisecond
)

// A foreground is a command that a user waits for: its loop, its streams and its signals.
// Messages between its parts go through the loop, so that none is called from within itself.
type foreground struct {
	what    spec.Job
	loop    *ioloop.Loop
	process *node.Process
	console *console.Console
	stdin   *console.Stdin
	log     hclog.Logger

	// The command sets these before the loop runs.
	handle    func(job.Event) // what comes from the user's side
	isFlushed func() bool     // whether the orders so far have left the process; nil if they always have
	obey      func(node int, order msg.Order)

	done bool // but for its output
}

// newProcess returns what the nodes of this process share. The caller closes its loop.
func newProcess(what spec.Job) (process *node.Process, err error) {
	if err := checkDescriptorLimit(); err != nil {
		return nil, err
	}
	closeOuterConnection()
	process = &node.Process{System: sys.This()}
	if process.Threads, process.ProcessLimit, err = boundThreads(process.System, what); err != nil {
		return nil, err
	}
	if process.Parent, err = keeper.NewParent(); err != nil {
		return nil, err
	}
	if process.Hostname, err = os.Hostname(); err != nil {
		return nil, err
	}
	process.Loop, err = ioloop.New()
	return process, err
}

func newForeground(command string, process *node.Process, what spec.Job, hostOf func(node int) string) *foreground {
	f := &foreground{what: what, loop: process.Loop, process: process}
	f.console = console.New(f.loop, command, what.Output, hostOf, spec.Size(what.Apps), f)
	f.stdin = f.console.NewStdin(what.Node, func() { f.handle(job.Typed{}) }, func(piece []byte) { f.handle(job.Read{Data: piece}) })
	f.log = newLogger(command, what.Log, f.console.Log)
	return f
}

// show passes on a report that concerns the console, and reports whether it concerns nothing else.
func (f *foreground) show(node int, report msg.Report) (consumed bool) {
	switch report := report.(type) {
	case msg.Output:
		f.console.Write(node, report)
		return true
	case msg.Started:
		f.console.Begin(node, report.Proc)
	}
	return false
}

// stepped carries out the effects of a job that concern the user's side.
func (f *foreground) stepped(before, after job.Effects) {
	if before.WantsKeys && !after.WantsKeys {
		f.stdin.ReleaseKeys()
	}
	if after.ReadStdin {
		f.stdin.Ask()
	}
	switch after.Urgency {
	case job.Impatient:
		f.console.LimitPatience(shortPatience)
	case job.Immediate:
		f.console.LimitPatience(lastPatience)
	}
}

// Credit is part of [console.Listener].
func (f *foreground) Credit(node int, stream msg.Stream, bytes int) {
	f.loop.Defer(func() { f.obey(node, msg.Credit{Job: ownJob(), Stream: stream, Bytes: bytes}) })
}

// WriteFailed is part of [console.Listener].
func (f *foreground) WriteFailed(name string, err error) {
	fault := job.Fault{Status: msg.StatusInternal, Cause: fmt.Sprintf("cannot write to %s: %v", name, err)}
	if errors.Is(err, unix.EPIPE) { // as a shell reports `yes | head`
		fault = job.Fault{Status: msg.StatusSignalBase + int(unix.SIGPIPE)}
	}
	f.loop.Defer(func() { f.handle(fault) })
}

// Idle is part of [console.Listener].
func (f *foreground) Idle() {
	if !f.done {
		return
	}
	f.loop.Defer(func() { // after any fault that is on its way, and may have more to say
		if f.console.IsIdle() {
			f.loop.Stop()
		}
	})
}

func ownJob() msg.JobID { return msg.JobID(os.Getpid()) }
