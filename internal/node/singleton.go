package node

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/wire"
)

// A singleton is a rank that was started alone, and has started this process in order to spawn.
type singleton struct {
	rank    *rank
	pid     int
	conn    *ioloop.Conn
	decoder wire.Decoder
}

// adopt connects to a singleton, which waits to be spoken to.
func (n *Node) adopt(g *group, who spec.Singleton) error {
	r := &rank{node: n, group: g, proc: msg.Proc{Group: g.Group}}
	s := &singleton{rank: r, pid: who.PID}
	socket, err := sys.ConnectOnLoopback(who.Port)
	if err == nil {
		s.conn, err = n.IO.Conn(socket, s)
		if err != nil {
			sys.Close(socket)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot reach the program that started mpiexec, on port %d: %w", who.Port, err)
	}
	s.conn.Write(wire.Line(nil, "singinit").
		Int("pmi_version", 1).Int("pmi_subversion", 1).Text("stdio", "no").Text("authtype", "none").End())
	g.ranks[0], n.singleton = r, s
	n.report(msg.Started{Proc: r.proc, PID: who.PID})
	n.report(msg.Launched{Group: g.Group})
	if os.Getppid() == who.PID {
		s.watchParent()
	}
	return nil
}

// watchParent is for a singleton that dies while a child of it keeps its connection open.
func (s *singleton) watchParent() {
	const period = 250 * time.Millisecond
	if os.Getppid() == s.pid {
		s.rank.node.IO.After(period, s.watchParent)
		return
	}
	s.conn.Drain()
	s.Closed(nil)
}

func (s *singleton) Received(data []byte) int {
	if s.rank.conn != nil {
		return s.rank.Received(data)
	}
	answer, length, err := s.decoder.Decode(data)
	if err != nil || (answer != nil && string(answer.Cmd) != "singinit") {
		s.conn.Pause()
		s.rank.node.report(msg.Violated{Proc: s.rank.proc, Cause: "it did not answer singinit"})
	} else if answer != nil {
		s.conn.Write(wire.Line(nil, "singinit_info").Text("versionok", "yes").Text("stdio", "no").Text("kvsname", s.rank.group.Space).End())
		s.rank.connect(s.conn)
	}
	return length
}

// Closed marks the end of a singleton, which is no child of this process.
func (s *singleton) Closed(error) {
	n := s.rank.node
	if n.singleton != s {
		return
	}
	n.singleton = nil
	s.conn.Close()
	s.rank.disconnect()
	n.report(msg.Exited{Proc: s.rank.proc, Unseen: true})
	n.drainIfStopped()
}

// stop signals the singleton only while it is this process's parent, since the number came from the command line.
func (s *singleton) stop(signal syscall.Signal) {
	if os.Getppid() != s.pid || sys.Kill(s.pid, signal) != nil || signal == unix.SIGKILL {
		s.Closed(nil)
		return
	}
	s.conn.Resume() // an abort has paused it, and only reading shows its end
}
