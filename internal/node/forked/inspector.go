package forked

import (
	"context"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/stack"
	"github.com/muster/muster/internal/sys"
)

// debuggers is how many run at once. Each may take a CPU and much memory.
const debuggers = 4

// An inspector is the [node.Inspector] that reads /proc.
type inspector struct {
	config   *Config
	children *children
}

func (in inspector) Sample(depth msg.Depth, done func([]msg.Sample)) {
	var samples []msg.Sample
	var pids []int
	for r := range in.children.byRank {
		if r.IsRunning() {
			samples = append(samples, msg.Sample{Proc: r.Proc})
			pids = append(pids, r.PID)
		}
	}
	if len(pids) == 0 {
		done(nil)
		return
	}
	const forTheReport = 2 * time.Second // What there is must reach the job before it stops waiting.
	supervisor := in.config.Parent.Supervisor
	in.config.Tasks.Go(depth.Patience()-forTheReport,
		func(ctx context.Context) { fillSamples(ctx, samples, pids, depth, supervisor) },
		func() { done(samples) })
}

// fillSamples looks at each rank with all that it has started. It blocks.
func fillSamples(ctx context.Context, samples []msg.Sample, pids []int, depth msg.Depth, supervisor *sys.Supervisor) {
	family := sys.ReadFamily(nil)
	if family == nil {
		return
	}
	var tracers errgroup.Group
	tracers.SetLimit(debuggers)
	for i, pid := range pids {
		own, isAlive := sys.ReadProcess(pid)
		if !isAlive {
			continue
		}
		sample := &samples[i]
		processes := append([]sys.Process{own}, family.Take(pid)...)
		for _, p := range processes {
			sample.CPU += p.CPU
			sample.Memory += p.Memory
		}
		if depth == msg.Stacks {
			tracers.Go(func() error {
				trace, err := stack.Take(ctx, processes, supervisor)
				sample.Stack, sample.StackNote = trace.Calls, trace.Note
				if err != nil {
					sample.NoStack = err.Error()
				}
				return nil
			})
		}
	}
	_ = tracers.Wait() // Each has kept its own error.
}

func (in inspector) FindWriters(files []string, done func(msg.Processes)) {
	var writers msg.Processes
	root := in.children.keeperPID()
	if root == 0 {
		done(writers)
		return
	}
	in.config.Tasks.Go(time.Second, func(context.Context) { writers = writersOf(files, root) }, func() { done(writers) })
}

// writersOf looks at the processes below root. It blocks.
func writersOf(files []string, root int) (writers msg.Processes) {
	wanted := map[string]bool{}
	for _, file := range files {
		wanted[file] = true
	}
	for _, process := range sys.Descendants(root) {
		if !writesToAny(process.PID, wanted) {
			continue
		}
		if writers.Count == 0 {
			writers.Name, writers.PID = process.Name, process.PID
		}
		writers.Count++
	}
	return writers
}

func writesToAny(pid int, files map[string]bool) bool {
	for fd, file := range sys.OpenFiles(pid) {
		if fd > 0 && files[file] {
			return true
		}
	}
	return false
}

func (in inspector) FindMPI(r *node.Rank, done func(bool)) {
	hasMPI, pid := false, r.PID
	in.config.Tasks.Go(time.Second, func(context.Context) {
		processes := append(sys.Descendants(pid), sys.Process{PID: pid})
		hasMPI = slices.ContainsFunc(processes, func(p sys.Process) bool { return program.LoadedBy(p.PID).HasMPI() })
	}, func() { done(hasMPI) })
}

func (inspector) Catches(r *node.Rank, signal syscall.Signal) bool { return sys.Catches(r.PID, signal) }

func (inspector) FindPort() msg.FreePort {
	port, err := sys.FreePort()
	if err != nil {
		return msg.FreePort{Failure: err.Error()}
	}
	return msg.FreePort{Port: port}
}
