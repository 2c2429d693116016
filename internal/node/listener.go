package node

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/program"
)

// listener is how a node hears from its keeper.
type listener struct{ *Node }

func (n listener) Started(id keeper.ID, pid int, files keeper.Files) {
	r := n.ranks[id]
	g := r.group
	n.starting--
	r.running, r.pid = true, pid
	n.log.Debug("started", "group", g.Group, "rank", r.proc.Rank, "pid", pid)
	n.report(msg.Started{Proc: r.proc, PID: pid, CPUs: r.seat.CPUs})
	n.descriptors.release(r.streamCount()) // each that has come counts for itself
	if err := r.attach(files); err != nil {
		n.abandon(g, err)
	}
	if n.groups[g.Group] == nil { // retired while the order was on its way
		n.keeper.Signal(id, unix.SIGKILL)
	} else if r.proc.Start == 0 {
		if g.unstarted--; g.unstarted == 0 && !g.abandoned {
			n.report(msg.Launched{Group: g.Group, MPI: g.mpi})
		}
	}
	n.startSome()
	if g.Size > 1 {
		n.alone.rankStarted()
	}
}

func (n listener) StartFailed(id keeper.ID, errno syscall.Errno) {
	r := n.ranks[id]
	n.starting--
	delete(n.ranks, id)
	r.hangUp()
	n.descriptors.release(r.streamCount() + r.connectionCount())
	command := r.group.programs[r.app]
	n.abandon(r.group, program.ExplainExec(command.Args[0], command.FullPath(), errno))
	n.startSome()
}

func (n listener) Exited(id keeper.ID, status unix.WaitStatus, usage keeper.Usage) {
	r := n.ranks[id]
	if r == nil { // its descriptors never arrived
		return
	}
	delete(n.ranks, id)
	r.running = false
	r.flushOutput()
	if r.conn != nil { // its finalize or abort may still be unread
		r.conn.Drain()
	}
	r.hangUp()
	n.descriptors.release(r.connectionCount())
	report := msg.Exited{Proc: r.proc, Code: status.ExitStatus(), CPU: usage.CPU, PeakMemory: usage.PeakMemory}
	if status.Signaled() {
		report.Code, report.Signal = 0, status.Signal()
	}
	report.OutOfMemory = n.ending.stage == active && n.memory.explains(report)
	n.log.Debug("exited", "group", r.proc.Group, "rank", r.proc.Rank, "code", report.Code, "signal", int(report.Signal))
	n.report(report)
}
