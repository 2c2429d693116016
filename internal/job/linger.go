package job

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A process that holds a rank's output is taken to be part of its work, as in a shell's pipeline: a compressor, or a
// script's tee. So the job waits for it, where it stops a daemon that has let go of the output.

// daemonLinger is all that a job waits if it is to leave processes running. It lets a tee pass on what it has.
const daemonLinger = 200 * time.Millisecond

// FinishOrder returns the order for a node whose ranks have all exited.
func FinishOrder(id msg.JobID, what spec.Job, hasFailed bool) msg.Finish {
	order := msg.Finish{Job: id, Grace: what.Grace, KeepDaemons: what.KeepDaemons && !hasFailed}
	switch {
	case hasFailed:
		order.Linger = lingerAfterFailure(what)
	case what.Linger != nil:
		order.Linger = *what.Linger
	case what.KeepDaemons:
		order.Linger = daemonLinger
	default:
		order.Linger, order.MustEnd = spec.DefaultLinger, true
	}
	return order
}

func lingerAfterFailure(what spec.Job) time.Duration {
	if what.Linger != nil {
		return min(*what.Linger, what.Grace)
	}
	return what.Grace
}

// DescribeLingering is the line about what [msg.Lingering] reports.
func DescribeLingering(holders msg.Processes, host string) string {
	return fmt.Sprintf("the ranks have ended, but their output is still held by %s on %s; waiting for it, which -linger TIME limits", describe(holders), host)
}

// DescribeOverdue is the line about [msg.Done.Overdue].
func DescribeOverdue(holders msg.Processes, host string) string {
	return fmt.Sprintf("stopped %s on %s that still held the ranks' output after %v; -linger TIME sets another bound",
		describe(holders), host, spec.DefaultLinger)
}

// lingering tells the user of the first node that waits, and of no other.
func (j *Job) lingering(node int, report msg.Lingering) {
	if !j.toldOfLingering {
		j.toldOfLingering = true
		j.notify(DescribeLingering(report.Holders, j.nodes[node].host))
	}
}

// overdue fails the job, since what was stopped may have had work to finish. A restart would only wait again.
func (j *Job) overdue(node int, holders msg.Processes) {
	j.history.isFinal = true
	if cause := DescribeOverdue(holders, j.nodes[node].host); j.decide(msg.StatusInternal, cause) {
		j.notify(cause)
	}
}
