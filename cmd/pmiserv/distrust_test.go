package main

import (
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/tcplink"
)

var residentTypes = link.NewTypes(resident.Messages()...)

// A playedServer is the server of one join, played by the test.
type playedServer struct {
	*scene
	conn *net.TCPConn
	link *link.Link
}

// playServer starts a join for one of two ranks, which waits in a barrier. It seems to have an Open MPI, so it offers PMIx.
func (s *scene) playServer() (server *playedServer, join *process) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	s.must(err)
	defer listener.Close()
	s.write("libmpi.so.40", "")
	join = s.start("LD_LIBRARY_PATH=. MUSTER_LIBPMIX=none pmiserv join -job j -n 2 -server " + listener.Addr().String() + " sh -c 'exec rank barrier'")
	server = &playedServer{scene: s}
	server.conn, err = listener.AcceptTCP()
	s.must(err)
	s.Cleanup(func() { server.conn.Close() })
	server.link, err = link.Open(server.conn)
	s.must(err)
	server.send(tcplink.Welcome{})
	await[resident.Join](server)
	server.send(resident.Admitted{})
	return server, join
}

func (p *playedServer) send(messages ...any) {
	for _, message := range messages {
		_ = p.link.Write(message) // the join may have left, and its status tells why
	}
}

func (p *playedServer) hangUp() { _ = p.conn.CloseWrite() }

func await[T any](p *playedServer) {
	for found := false; !found; {
		message, err := p.link.Read(residentTypes)
		p.must(err)
		if broken, isBroken := message.(msg.Broken); isBroken {
			p.Fatal(broken.Cause)
		}
		_, found = message.(T)
	}
}

// launch returns when the rank is in its barrier.
func (p *playedServer) launch() {
	p.send(msg.Launch{Size: 2, Ranks: []int{1}, Turns: []int{0}, Space: "played_" + filepath.Base(p.dir)})
	await[msg.Fence](p)
}

func TestAJoinTakesNoOrderThatConcernsItsHost(t *testing.T) {
	s := newScene(t)
	program, err := os.ReadFile("/bin/sh")
	s.must(err)
	server, join := s.playServer()
	server.launch()
	server.send(msg.Helper{Program: program}, msg.Helper{}, msg.Forward{Signal: syscall.SIGKILL}, msg.Retire{}, msg.Credit{Stream: msg.Streams}, msg.FenceDone{})
	await[msg.Exited](server)
	server.send(msg.Finish{})
	await[msg.Done](server)
	server.hangUp()
	join.ends(0).says(`\A\z`)
}

func TestAJoinEndsWhateverGraceTheServerGivesItsRanks(t *testing.T) {
	const forever = 100 * time.Hour
	s := newScene(t)
	server, join := s.playServer()
	server.launch()
	server.send(msg.Stop{Signal: syscall.SIGCONT, Grace: forever, Status: 7})
	server.hangUp()
	join.ends(7)
}

func TestAJoinRefusesALaunchThatMakesNoSense(t *testing.T) {
	s := newScene(t)
	for _, launch := range []msg.Launch{
		{Size: 2, Ranks: []int{2}, Turns: []int{0}},
		{Size: 2, Ranks: []int{-1}, Turns: []int{0}},
		{Size: 3, Ranks: []int{0}, Turns: []int{0}},
		{Size: 2, Ranks: []int{0}},
		{Size: 2, Ranks: []int{0}, Turns: []int{-1}},
		{Size: 2, Ranks: []int{0}, Turns: []int{0}, Neighbors: 3},
		{Size: 2, Ranks: []int{0}, Turns: []int{0}, Neighbors: -1},
	} {
		server, join := s.playServer()
		server.send(launch)
		join.says(`\Apmiserv: the server has ordered ranks that were not asked for\n\z`)
		server.hangUp()
		join.ends(msg.StatusInternal)
	}
}
