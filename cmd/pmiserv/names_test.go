package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

const withNames = "mpiexec -nameserver $MUSTER_SERVER "

func TestJobsShareNamesThatEndWithThem(t *testing.T) {
	s := newScene(t)
	s.env = append(s.env, "MUSTER_SECRET_FILE=right")
	s.serve("")
	owner := s.start(withNames + "rank publish=gone unpublish=gone publish=s hang")
	owner.prints("^publish=s <nil>")
	s.run(withNames + "rank publish=s unpublish=s lookup=gone publish=own").ends(0).
		prints(`\Apublish=s [^<].*\nunpublish=s [^<].*\nlookup=gone  [^<].*\npublish=own <nil>\n\z`)
	s.run(withNames+"-cliques 2 -n 2 rank barrier lookup=s").gives("lookup=s port-of-s <nil>", "lookup=s port-of-s <nil>")
	s.run("mpiexec rank lookup=s").ends(0).prints("^lookup=s  [^<]")
	s.awaitStatus(`stored\nname s\n\z`)
	owner.signal(syscall.SIGKILL)
	s.awaitStatus(` 0 bytes stored\n\z`)
}

func TestMPIUsesTheNameServer(t *testing.T) {
	s := newScene(t)
	probe := s.probe()
	s.serve("")
	s.run(withNames+"-n 2 "+probe+" names").gives("harbour", "not found")
}

func TestNoRankStartsWithoutTheNameServer(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	s.run("mpiexec -nameserver 127.0.0.1:7000 -timeout 1 echo ran").ends(124).says("timeout of 1s.*name server.*connection refused").prints(`\A\z`)
	s.serve("-secret-file right")
	s.run(withNames + "-secret-file wrong echo ran").ends(125).says("name server.*secret").prints(`\A\z`)
}

func TestALostNameServerIsAnErrorToTheRank(t *testing.T) {
	for signal, cause := range map[syscall.Signal]string{syscall.SIGKILL: "lost the name server", syscall.SIGSTOP: "has not answered"} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newScene(t)
			server := s.serve("")
			job := s.start(withNames + "rank publish=s await=go lookup=s")
			job.prints("publish=s <nil>")
			server.signal(signal)
			s.must(testenv.Eventually(server.isHalted))
			s.write("go", "")
			job.ends(0).says(cause).prints("name server unreachable")
		})
	}
}

// isHalted returns nil once a signal has stopped or ended the process.
func (p *process) isHalted() error {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid)); err == nil && !strings.Contains(string(stat), ") T ") {
		return fmt.Errorf("still running: %s", stat)
	}
	return nil
}
