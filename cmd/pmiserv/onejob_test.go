package main

import (
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// oneJob starts pmiserv -n, and returns what to put in front of each rank's command.
func (s *scene) oneJob(size int, options string) (server *process, ranks []string) {
	server = s.start(fmt.Sprintf("pmiserv -n %d %s", size, options))
	match := server.prints(fmt.Sprintf(`\A(?:PMI_PORT=(\S+) PMI_ID=\d+\n){%d}\z`, size))
	server.address = match[1]
	return server, strings.Split(strings.TrimSpace(match[0]), "\n")
}

func (s *scene) probe() string { return testenv.BuildMPI(s, testenv.Testdata(s, "mpi/probe.c")) }

func TestOneJobSaysWhoIsMissingAndServesTheRest(t *testing.T) {
	s := newScene(t)
	server, ranks := s.oneJob(2, "")
	first := s.start(ranks[0] + " rank hello")
	server.says(`waiting for rank 1$`)
	s.run(ranks[1] + " rank hello").gives("1 of 2 after 0, 2 here")
	first.gives("0 of 2 after 1, 2 here")
	server.ends(0)
}

func TestOneJobThatNobodyDialsPointsToJoin(t *testing.T) {
	server, _ := newScene(t).oneJob(2, "")
	server.says(`waiting for ranks 0-1\n.*Open MPI.*pmiserv join$`).signal(syscall.SIGTERM).ends(143)
}

func TestOneJobRunsMPI(t *testing.T) {
	s := newScene(t)
	probe := s.probe()
	server, ranks := s.oneJob(2, "")
	s.run(ranks[0]+" "+probe+" & "+ranks[1]+" "+probe+"; wait").gives("rank 0 of 2: sum 1, 2 on its node", "rank 1 of 2: sum 1, 2 on its node")
	server.ends(0)
}

func TestOneJobSpeaksPMI2(t *testing.T) {
	s := newScene(t)
	server, ranks := s.oneJob(1, "")
	_, ticket, _ := strings.Cut(ranks[0], "PMI_ID=")
	frame := func(text string) string { return fmt.Sprintf("%-6d%s", len(text), text) }
	conn := s.dial(server.address, "cmd=init pmi_version=2 pmi_subversion=0\n"+frame("cmd=fullinit;pmirank="+ticket+";")+frame("cmd=finalize;"))
	s.must(conn.(interface{ CloseWrite() error }).CloseWrite())
	if replies := s.awaitDrop(conn); !strings.Contains(replies, "rank=0;") || !strings.Contains(replies, "finalize-response") {
		t.Errorf("the replies are %q", replies)
	}
	server.ends(0)
}

func TestOneJobEndsWithTheVerdict(t *testing.T) {
	for step, want := range map[string]int{"exit=0": 1, "abort=7": 7} {
		t.Run(step, func(t *testing.T) {
			s := newScene(t)
			server, ranks := s.oneJob(2, "")
			waiter := s.start(ranks[0] + " rank barrier barrier")
			s.run(ranks[1] + " rank barrier " + step)
			server.ends(want).says("rank 1")
			waiter.ends(99)
		})
	}
}

func TestOneJobEndsAtATimeoutOrASignal(t *testing.T) {
	s := newScene(t)
	s.run("pmiserv -n 2 -timeout 100ms").ends(124)
	server, ranks := s.oneJob(2, "")
	waiter := s.start(ranks[0] + " rank say=in barrier")
	waiter.prints("in")
	server.signal(syscall.SIGTERM).ends(143)
	waiter.ends(99)
}

func TestOneJobRefusesASpawnAndASecondClaim(t *testing.T) {
	s := newScene(t)
	server, ranks := s.oneJob(1, "")
	first := s.start(ranks[0] + " rank spawn await=go hello")
	first.prints(`^spawn [^<]`)
	s.run(ranks[0] + " rank").ends(99)
	server.says("rank 0 is already connected")
	s.write("go", "")
	first.ends(0).prints("0 of 1")
	server.ends(0)
}

func TestOnlyTheOwnerMayGiveAPlainRank(t *testing.T) {
	s := newScene(t)
	s.needOtherUser()
	server, ranks := s.oneJob(2, "")
	s.run(ranks[0] + " PMI_ID=0 " + asNobody + "rank").ends(99)
	other := s.start(ranks[0] + " " + asNobody + "rank hello")
	s.run(ranks[0] + " PMI_ID=1 rank hello").gives("1 of 2 after 0, 2 here")
	other.gives("0 of 2 after 1, 2 here")
	server.ends(0)
}

func TestStrangersDoNotHoldUpOneJob(t *testing.T) {
	s := newScene(t)
	server, ranks := s.oneJob(1, "-max-connections 8")
	s.awaitDrop(s.dial(server.address, "GET / HTTP/1.1\r\n\r\ncmd=abort exitcode=3\n"))
	for range 100 {
		s.dial(server.address, "")
	}
	slow := s.dial(server.address, "cmd=init")
	rank := s.start(ranks[0] + " rank say=in await=go")
	rank.prints("in")
	_, _ = io.WriteString(slow, "ack") // it may have been dropped already
	s.awaitDrop(slow)
	s.write("go", "")
	rank.ends(0)
	server.ends(0)
}

func TestOffLoopbackTheNodeMapFollowsTheCallers(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	// Whoever calls the second address seems to come from the first, and so from another host.
	s.run("ip addr add 192.0.2.1/32 dev lo && ip route add local 192.0.2.2 dev lo src 192.0.2.1").ends(0)
	server, ranks := s.oneJob(3, "-listen :7000 -plaintext")
	s.run(fmt.Sprintf("%s PMI_PORT=127.0.0.1:7000 rank hello & %s PMI_PORT=192.0.2.1:7000 rank hello & %s PMI_PORT=192.0.2.2:7000 rank hello; wait",
		ranks[0], ranks[1], ranks[2])).gives("0 of 3 after 2, 2 here", "1 of 3 after 0, 2 here", "2 of 3 after 1, 1 here")
	server.ends(0)
}

func TestOneJobNoticesAVanishedRank(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	server, ranks := s.oneJob(1, "-host-timeout 2s")
	s.start(ranks[0] + " rank say=in hang").prints("in")
	s.run("ip link set lo down").ends(0)
	server.ends(1).says("rank 0")
}
