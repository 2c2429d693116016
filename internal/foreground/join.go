package foreground

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
)

// A join is a command whose job is on a server. It has one node, and a [job.Joiner] in the job's place.
type join struct {
	*command
	process *nodehost.Process
	joining spec.Join
	link    *link.Link
	node    *node.Node // nil until the server has given it ranks

	unlinked bool
}

// Join is pmiserv join, from when the server has granted its request. The link has not been attached. Early has any signal
// that the caller has caught since.
func Join(l *link.Link, request job.JoinRequest, joining spec.Join, early <-chan os.Signal) (status int, err error) {
	what := spec.Job{
		Apps:  []spec.App{{Ranks: request.Count, Args: joining.Args, Env: joining.Env.WithoutOuterJob()}},
		Grace: spec.DefaultGrace, Linger: joining.Linger, Timeout: joining.Timeout, Log: joining.Log,
		// One rank reads stdin. Which it is, the launch will say.
		Node: spec.Node{PMIx: joining.PMIx, Crowded: joining.Crowded, NoTuning: joining.NoTuning, Stdin: spec.Ranks{List: []int{0}}},
	}
	what.Node.Terminal = console.Terminal(what)
	process, err := nodehost.NewProcess(console.Threads(what))
	if err != nil {
		return 0, err
	}
	defer process.IO.Close()

	j := &join{process: process, joining: joining, link: l}
	j.command = newCommand("pmiserv", surroundingsOf(process, what), what, func(int) string { return process.Hostname })
	j.drive(job.NewJoiner(joining.Job, what, request), j)
	defer j.catchSignals(process)()
	l.Attach(process.IO, link.NewTypes(resident.Messages()...), j)
	j.driver.Step(job.Begin{})
	select {
	case signal := <-early:
		j.driver.Step(job.Signalled{Signal: signal.(syscall.Signal)})
	default:
	}
	return j.wait(process)
}

// Received is part of [link.Handler].
func (j *join) Received(message any) {
	switch message := message.(type) {
	case resident.Ended:
		j.driver.Step(job.Judged{Verdict: message.Verdict})
	case msg.Remark:
		j.Say("job " + j.joining.Job + ": " + message.Text)
	case msg.Order:
		j.driver.Step(job.Ordered{Order: message})
	}
}

// Closed is part of [link.Handler].
func (j *join) Closed(err error) {
	j.unlinked = true
	if errors.Is(err, io.EOF) {
		err = errors.New("it closed the connection")
	}
	j.driver.StepLater(job.Lost{Cause: fmt.Sprint("lost the server: ", err)})
}

// Order is part of [driver.Nodes]. The Joiner lets only one launch through, and no other order before it.
func (j *join) Order(_ int, order msg.Order) {
	if launch, isLaunch := order.(msg.Launch); isLaunch {
		j.node = j.process.NewNode(j.optionsFor(launch), j.log, func(report msg.Report) { j.reported(0, report) })
	}
	j.node.Obey(order)
}

func (j *join) optionsFor(launch msg.Launch) spec.Node {
	options := j.what.Node
	options.Stdin.List, options.EndsAlone = launch.Ranks[:1], true
	if options.Crowded == nil && j.joining.Local { // All ranks of the job share this host.
		options.Crowded = new(launch.Size > j.process.System.CPUs())
	}
	return options
}

// Forget is part of [driver.Nodes]. A join never restarts.
func (*join) Forget() {}

// SetTerminal is part of backend. The one node is made from the command's own options.
func (*join) SetTerminal(spec.Terminal) {}

func (j *join) stepped(_, after job.Effects) {
	for _, report := range after.Reports {
		j.link.Send(report)
	}
	if after.Done {
		j.link.Close()
	}
}

func (*join) isFlushed() bool { return true }

// isUnlinked has the command wait for the link to close, so that the job's name is free again by the time that its last
// join has exited.
func (j *join) isUnlinked() bool { return j.unlinked }
