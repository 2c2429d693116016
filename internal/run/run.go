// Package run wires a job to its nodes, the console, the clock and signals, and sees it to its end.
package run

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/host"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
)

// How long a reader may take nothing before its output is dropped: after a signal or a timeout, and after a second signal.
const (
	shortPatience = 3 * time.Second
	lastPatience  = 100 * time.Millisecond
)

// A run is one job in progress. Messages between its parts go through the loop, so that none is called from within itself.
type run struct {
	id      msg.JobID
	loop    *ioloop.Loop
	log     hclog.Logger
	what    spec.Job
	parent  *keeper.Parent
	console *console.Console
	stdin   *console.Stdin
	job     *job.Job
	nodes   []*node.Node

	latest job.Effects
	alarm  *ioloop.Timer
}

// Job runs a job on this host and returns its exit status. An error means that Muster itself has failed.
func Job(what spec.Job) (status int, err error) {
	what.Node.Terminal = console.Terminal(what)
	r := &run{id: msg.JobID(os.Getpid()), what: what}
	if r.loop, err = ioloop.New(); err != nil {
		return 0, err
	}
	defer r.loop.Close()
	if err := r.assemble(); err != nil {
		return 0, err
	}
	r.nodes[0].Warm()
	defer r.catchSignals()()
	r.step(job.Begin{})
	err = r.loop.Run()
	if r.stdin.Suspend(); r.latest.Interrupted && console.GetsCtrlC() {
		raise(unix.SIGINT) // a shell breaks out of its loop or script only for a command that has died of it
	}
	return r.latest.Status, err
}

func (r *run) assemble() (err error) {
	closeOuterConnection()
	if r.parent, err = keeper.NewParent(); err != nil {
		return err
	}
	process := &node.Process{Loop: r.loop, Parent: r.parent, System: host.This()}
	if process.Threads, process.ProcessLimit, err = boundThreads(process.System, r.what); err != nil {
		return err
	}
	if process.Hostname, err = os.Hostname(); err != nil {
		return err
	}
	plan, size := place.Cliques(process.Hostname, r.what.Cliques), spec.Size(r.what.Apps)

	r.console = console.New(r.loop, r.what.Output, plan.Hosts, size, r)
	r.stdin = r.console.NewStdin(r.what.Node, func() { r.step(job.Typed{}) }, func(piece []byte) { r.step(job.Read{Data: piece}) })
	r.log = newLogger(r.what.Log, r.console)
	r.job = job.New(r.id, fmt.Sprintf("muster_%d_%s", r.id, trust.NewName()), r.what, plan)
	for index := range plan.Hosts {
		log := r.log.Named(fmt.Sprintf("node%d", index))
		r.nodes = append(r.nodes, process.NewNode(r.id, r.what.Node, log, func(report msg.Report) { r.reported(index, report) }))
	}
	return r.console.CheckFiles(plan.Deal(0, size))
}

func (r *run) reported(node int, report msg.Report) {
	switch report := report.(type) {
	case msg.Output:
		r.console.Write(node, report)
		return
	case msg.Started:
		r.console.Begin(node, report.Proc)
	}
	r.loop.Defer(func() { r.step(job.Reported{Node: node, Report: report}) })
}

func (r *run) step(event job.Event) {
	effects := r.job.Step(time.Now(), event)
	for _, notice := range effects.Notices {
		r.console.Say(notice)
	}
	for _, order := range effects.Orders {
		r.nodes[order.Node].Obey(order.Order)
	}
	if r.latest.WantsKeys && !effects.WantsKeys {
		r.stdin.ReleaseKeys()
	}
	if effects.ReadStdin {
		r.stdin.Ask()
	}
	if effects.Wake != r.latest.Wake {
		r.alarm.Stop()
		if !effects.Wake.IsZero() {
			r.alarm = r.loop.After(time.Until(effects.Wake), func() { r.step(job.Woken{}) })
		}
	}
	switch effects.Urgency {
	case job.Impatient:
		r.console.LimitPatience(shortPatience)
	case job.Immediate:
		r.console.LimitPatience(lastPatience)
	}
	r.latest = effects
	r.Idle()
}

// Credit is part of [console.Listener].
func (r *run) Credit(node int, stream msg.Stream, bytes int) {
	r.loop.Defer(func() { r.nodes[node].Obey(msg.Credit{Job: r.id, Stream: stream, Bytes: bytes}) })
}

// WriteFailed is part of [console.Listener].
func (r *run) WriteFailed(name string, err error) {
	fault := job.Fault{Status: msg.StatusInternal, Cause: fmt.Sprintf("cannot write to %s: %v", name, err)}
	if errors.Is(err, unix.EPIPE) { // as a shell reports `yes | head`
		fault = job.Fault{Status: msg.StatusSignalBase + int(unix.SIGPIPE)}
	}
	r.loop.Defer(func() { r.step(fault) })
}

// Idle is part of [console.Listener].
func (r *run) Idle() {
	if !r.latest.Done {
		return
	}
	r.loop.Defer(func() { // after any fault that is on its way, and may have more to say
		if r.console.IsIdle() {
			r.loop.Stop()
		}
	})
}
