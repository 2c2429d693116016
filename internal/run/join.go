package run

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
)

// A Refusal is a server's reason for not letting a node join.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// stopRanks is the one way in which a join stops its ranks. With a server's own signal and grace they might never end.
var stopRanks = msg.Stop{Signal: unix.SIGTERM, Grace: spec.DefaultGrace}

// A joiner is a node that has dialled its job. Its ranks' streams and signals stay on its own side.
type joiner struct {
	*foreground
	joining spec.Join
	link    *link.Link
	node    *node.Node // nil until the job has taken it

	refusal     error
	status      int
	judged      bool      // the status is the job's, or the node's own reason to stop
	signalledAt time.Time // first by a signal that ends a job
	nodeDone    bool
	unlinked    bool
}

// Join is pmiserv join, over a link that has not been attached. An error may be a [Refusal].
func Join(l *link.Link, joining spec.Join) (status int, err error) {
	env := joining.Env.WithoutOuterJob()
	what := spec.Job{Apps: []spec.App{{Ranks: joining.Count, Args: joining.Args, Env: env}}, Log: joining.Log}
	what.Grace, what.Linger = spec.DefaultGrace, joining.Linger
	what.Node.Stdin.List = []int{0} // for now: it is the first of the ranks that the job gives
	what.Node.Terminal, what.Node.PMIx = console.Terminal(what), joining.PMIx
	process, err := newProcess(what)
	if err != nil {
		return 0, err
	}
	defer process.Loop.Close()
	j := &joiner{foreground: newForeground("pmiserv", process, what, func(int) string { return process.Hostname }), joining: joining, link: l}
	j.handle, j.obey = j.fromUser, func(_ int, order msg.Order) { j.node.Obey(order) }
	defer j.catchSignals()()
	defer j.stdin.Suspend()

	l.Attach(j.loop, link.NewTypes(resident.Messages()...), j)
	l.Send(resident.Join{Job: joining.Job, JoinRequest: msg.JoinRequest{
		Size: joining.Size, First: joining.First, Count: joining.Count,
		Host: process.Hostname, Domain: process.System.MemoryDomain(),
	}})
	if joining.Timeout > 0 {
		j.loop.After(joining.Timeout, func() {
			j.console.LimitPatience(shortPatience)
			j.giveUp(msg.StatusTimeout, "the timeout has passed")
		})
	}
	err = j.loop.Run()
	return j.status, cmp.Or(err, j.refusal)
}

// Received is part of [link.Handler].
func (j *joiner) Received(message any) {
	switch message := message.(type) {
	case tcplink.Refused:
		j.refusal = Refusal(message.Cause)
		j.giveUp(msg.StatusInternal, "")
	case msg.Remark:
		j.console.Say("job " + j.joining.Job + ": " + message.Text)
	case msg.Launch:
		j.launch(message)
	case msg.Stop:
		if j.judge(cmp.Or(j.status, message.Status)) && message.Cause != "" {
			j.console.Say("job " + j.joining.Job + ": " + message.Cause)
		}
		j.order(stopRanks)
	case msg.Finish:
		j.order(job.FinishOrder(message.Job, j.what, j.status != 0))
	case msg.Mapped, msg.FenceDone, msg.WatchBarriers, msg.Answer, msg.Fetch:
		j.order(message.(msg.Order)) // and no others: a server is trusted with the job, not with this host
	}
}

func (j *joiner) order(order msg.Order) {
	if j.node != nil {
		j.node.Obey(order)
	}
}

// launch runs this side's own program, whatever the order says: a server is trusted with the job, not with this host.
func (j *joiner) launch(order msg.Launch) {
	if j.node != nil || !j.wasAskedFor(order) {
		j.giveUp(msg.StatusInternal, "the server has ordered ranks that were not asked for")
		return
	}
	options, app := j.what.Node, j.what.Apps[0]
	options.Stdin.List, app.Ranks = order.Ranks[:1], order.Size
	if order.Apps = []spec.App{app}; j.joining.Local {
		options.Crowded = new(order.Size > j.process.System.CPUs())
	}
	options.Crowded = cmp.Or(j.joining.Crowded, options.Crowded)
	j.node = j.process.NewNode(order.Job, options, j.log, j.reported)
	j.node.Obey(order)
}

func (j *joiner) wasAskedFor(order msg.Launch) bool {
	if len(order.Turns) != len(order.Ranks) || order.Neighbors < 0 || order.Neighbors > order.Size {
		return false
	}
	last := -1
	for local, rank := range order.Ranks {
		if rank <= last || order.Turns[local] < 0 {
			return false
		}
		last = rank
	}
	return order.Size == j.joining.Size && last >= 0 && last < order.Size && len(order.Ranks) <= j.joining.Count
}

func (j *joiner) reported(report msg.Report) {
	if j.show(0, report) {
		return
	}
	switch report := report.(type) {
	case msg.Launched:
		if j.what.Node.RelaysStdin(1) {
			j.stdin.Ask()
		}
	case msg.InputTaken:
		if report.Readers > 0 {
			j.stdin.Ask()
		}
		return
	case msg.Exited:
		if !j.judged && j.status == 0 {
			j.status = report.Status()
		}
	case msg.Lingering:
		j.console.Say(job.DescribeLingering(report.Holders, j.process.Hostname))
		return
	case msg.Done:
		j.finished(report)
		return
	}
	j.link.Send(report)
}

// finished keeps what the ranks left behind to this side, since the other joins may still be at work.
func (j *joiner) finished(report msg.Done) {
	if report.Leftovers.Count > 0 {
		j.console.Say(job.DescribeLeftovers(report.Leftovers))
	}
	if report.Overdue.Count > 0 {
		j.judge(msg.StatusInternal)
		j.console.Say(job.DescribeOverdue(report.Overdue, j.process.Hostname))
		report.Overdue = msg.Processes{}
	}
	j.nodeDone = true
	j.link.Send(report)
	j.leave()
}

func (j *joiner) fromUser(event job.Event) {
	switch event := event.(type) {
	case job.Signalled:
		j.signalled(event.Signal)
	case job.Resized:
		j.order(msg.Resize{Rows: event.Rows, Columns: event.Columns})
	case job.Typed:
		j.order(msg.Input{Offer: true})
	case job.Read:
		j.order(msg.Input{Data: event.Data})
	case job.Fault:
		j.giveUp(event.Status, event.Cause)
	}
}

// signalled leaves it to the program what a signal means, and kills it at the second one that would end a job.
func (j *joiner) signalled(signal syscall.Signal) {
	switch {
	case !job.EndsAJob(signal):
	case j.node == nil:
		j.giveUp(msg.StatusSignalBase+int(signal), "")
	case j.signalledAt.IsZero():
		j.signalledAt = time.Now()
		j.console.LimitPatience(shortPatience)
	case time.Since(j.signalledAt) < job.EchoTime:
		return
	default:
		signal = unix.SIGKILL
	}
	j.order(msg.Forward{Signal: signal})
}

func (j *joiner) judge(status int) (isFirst bool) {
	if isFirst = !j.judged; isFirst {
		j.judged, j.status = true, status
	}
	return isFirst
}

// giveUp stops the ranks for a reason of this side's own.
func (j *joiner) giveUp(status int, cause string) {
	if j.judge(status) && cause != "" {
		j.console.Say(cause)
	}
	if j.node == nil {
		j.nodeDone = true
		j.leave()
		return
	}
	j.link.Send(msg.Broken{Cause: fmt.Sprintf("pmiserv join on %s has given up: %s", j.process.Hostname, cmp.Or(cause, "its reader has gone"))})
	j.node.Obey(stopRanks)
}

// Closed is part of [link.Handler].
func (j *joiner) Closed(err error) {
	if j.unlinked = true; errors.Is(err, io.EOF) {
		err = errors.New("it closed the connection")
	}
	if !j.nodeDone {
		j.giveUp(msg.StatusInternal, fmt.Sprint("lost the server: ", err))
	}
	j.leave()
}

// leave waits for the link to close, so that the job's name is free again by the time that its last node has exited.
func (j *joiner) leave() {
	if j.nodeDone {
		j.link.Close()
		j.done = j.unlinked
		j.Idle()
	}
}
