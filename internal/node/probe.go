package node

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/stack"
	"github.com/muster/muster/internal/sys"
)

// debuggers is how many run at once. Each may take a CPU and much memory.
const debuggers = 4

func (n *Node) probe(order msg.Probe) {
	report := msg.Probed{ID: order.ID, Waits: n.server.Waits()}
	var pids []int
	for _, r := range n.ranks {
		if r.running && order.Depth > msg.Waits {
			report.Samples, pids = append(report.Samples, msg.Sample{Proc: r.proc}), append(pids, r.pid)
		}
	}
	if len(pids) == 0 {
		n.report(report)
		return
	}
	// What there is must reach the job before it stops waiting.
	n.offLoop(order.Depth.Patience()-2*time.Second,
		func(ctx context.Context) { n.sample(ctx, order.Depth, pids, report.Samples) },
		func() { n.report(report) })
}

// sample blocks.
func (n *Node) sample(ctx context.Context, depth msg.Depth, pids []int, samples []msg.Sample) {
	family := sys.ReadFamily(nil)
	if family == nil {
		return
	}
	var tracers errgroup.Group
	tracers.SetLimit(debuggers)
	for i, pid := range pids {
		own, alive := sys.ReadProcess(pid)
		if !alive {
			continue
		}
		sample, processes := &samples[i], append([]sys.Process{own}, family.Take(pid)...)
		for _, p := range processes {
			sample.CPU, sample.Memory = sample.CPU+p.CPU, sample.Memory+p.Memory
		}
		if depth == msg.Stacks {
			tracers.Go(func() (err error) {
				if sample.Stack, err = stack.Take(ctx, processes, n.Parent.Helpers); err != nil {
					sample.NoStack = err.Error()
				}
				return nil
			})
		}
	}
	_ = tracers.Wait() // each has kept its own error
}
