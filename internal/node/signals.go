package node

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
)

func (n *Node) forward(signal syscall.Signal) {
	switch {
	case n.keeper == nil:
	case signal == unix.SIGSTOP || signal == unix.SIGCONT:
		n.keeper.Suspend(signal == unix.SIGSTOP)
	default:
		n.keeper.Signal(keeper.EveryRank, signal)
	}
}

func (n *Node) signal(r *rank, signal syscall.Signal) {
	if r.running && n.keeper != nil {
		n.keeper.Signal(r.id, signal)
	}
}

func (n *Node) interrupt(proc msg.Proc) {
	g := n.groups[proc.Group]
	if g == nil || g.ranks[proc.Rank] == nil {
		return
	}
	// The rank may have given its terminal to another process group, as gdb does to the program that it runs.
	r := g.ranks[proc.Rank]
	if master := r.terminal(); r.reader == nil || master < 0 || sys.InterruptTerminal(master) != nil {
		n.signal(r, unix.SIGINT)
	}
}

func (n *Node) resize(rows, columns int) {
	n.options.Terminal.Rows, n.options.Terminal.Columns = rows, columns
	for _, r := range n.ranks {
		if master := r.terminal(); master >= 0 {
			_ = sys.ResizeTerminal(master, rows, columns) // only looks depend on it
			n.signal(r, unix.SIGWINCH)
		}
	}
}

// bereave signals only ranks that have sent init: MPI libraries catch SIGUSR1 from then on, and it would kill another.
func (n *Node) bereave(order msg.RankDied) {
	g := n.groups[order.Group]
	if g == nil {
		return
	}
	n.server.RankDied(order)
	for _, r := range g.ranks {
		if r.session != nil && r.session.IsInited() {
			n.signal(r, unix.SIGUSR1)
		}
	}
}

func (n listener) Stopped(id keeper.ID, signal syscall.Signal) {
	if r := n.ranks[id]; r != nil {
		r.flushOutput()
		n.report(msg.Stuck{Proc: r.proc, Signal: signal})
	}
}
