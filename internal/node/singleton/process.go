package singleton

import (
	"os"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/pmiserver"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/wire"
)

// A process is the program that has started this process. It waits to be spoken to, and from its answer on it speaks PMI.
type process struct {
	core  node.Core
	pmi   *pmiserver.Service
	rank  *node.Rank
	pid   int
	ended func()

	conn       *ioloop.Conn
	decoder    wire.Decoder
	connection *pmiserver.Connection // is nil until it has answered
}

func (p *process) begin() {
	greeting := wire.Line(nil, "singinit").Int("pmi_version", 1).Int("pmi_subversion", 1).Text("stdio", "no").Text("authtype", "none")
	p.conn.Write(greeting.End())
	p.core.Ranks.Started(p.rank, node.Process{PID: p.pid})
	p.core.Ranks.Launched(p.rank.Group)
	if p.isOurParent() {
		p.watch()
	}
}

func (p *process) isOurParent() bool { return os.Getppid() == p.pid }

// watch is for a program that dies while a child of it keeps its connection open.
func (p *process) watch() {
	const period = 250 * time.Millisecond
	if p.isOurParent() {
		p.core.Loop.After(period, p.watch)
		return
	}
	p.conn.Drain()
	p.Closed(nil)
}

// Received is part of [ioloop.Handler].
func (p *process) Received(data []byte) int {
	if p.connection != nil {
		return p.connection.Received(data)
	}
	answer, length, err := p.decoder.Decode(data)
	if err != nil || (answer != nil && string(answer.Cmd) != "singinit") {
		p.conn.Pause()
		p.core.Report(msg.Violated{Proc: p.rank.Proc, Cause: "it did not answer singinit"})
	} else if answer != nil {
		p.conn.Write(wire.Line(nil, "singinit_info").Text("versionok", "yes").Text("stdio", "no").Text("kvsname", p.rank.Group.Space).End())
		p.connection = p.pmi.Connect(p.rank, p.conn)
	}
	return length
}

// Closed is part of [ioloop.Handler]. It is all that can be seen of the program's end, since that is no child of this process.
func (p *process) Closed(error) {
	if !p.rank.IsRunning() {
		return
	}
	p.conn.Close()
	if p.connection != nil {
		p.connection.Close()
	}
	p.core.Ranks.Exited(p.rank, msg.Exited{Unseen: true})
	p.ended()
}

// stop signals the program only while it is this process's parent, since its number came from the command line.
func (p *process) stop(signal syscall.Signal) {
	isSignalled := p.isOurParent() && sys.Kill(p.pid, signal) == nil
	if isSignalled && signal != syscall.SIGKILL {
		p.conn.Resume() // An abort has paused it, and only reading shows its end.
	} else {
		p.Closed(nil)
	}
}
