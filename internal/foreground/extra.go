package foreground

import (
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
)

// An extra is a part of an [OwnJob] that only some jobs have, such as panes or a link to a pool.
type extra interface {
	// adapt returns an order as it is to reach its node.
	adapt(node int, order msg.Order) msg.Order
	// intercept sees a report before the job does, and may take it for itself. It must not call back into the node.
	intercept(node int, report msg.Report) (isTaken bool)
	// stepped follows each step of the job. After the last, the nodes have been hung up on.
	stepped(before, after job.Effects)
	// isClosed reports whether a job that is done need not wait for it. It calls leaveIfDone when that becomes true later.
	isClosed() bool
}

// bystander has the methods that an [extra] has no use for.
type bystander struct{}

func (bystander) adapt(_ int, order msg.Order) msg.Order { return order }
func (bystander) intercept(int, msg.Report) bool         { return false }
func (bystander) isClosed() bool                         { return true }
