package soak

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
)

// shortTimeout is the -host-timeout where a host is to fall silent.
const shortTimeout = "2s"

// servers last as long as the soak.
type servers struct {
	steady    serverPair
	impatient serverPair // with shortTimeout
	starved   serverPair // whose descriptors are taken away
	starving  sync.Mutex // held by the one job that uses those
}

// A serverPair is a `pmiserv serve` without -allow-launch, and one with it.
type serverPair struct{ resident, launcher *server }

type server struct {
	*exec.Cmd
	address     string
	log         strings.Builder
	descriptors int // before its first client
}

func (s *site) startServers() {
	pair := func(options ...string) serverPair {
		return serverPair{s.startServer(options...), s.startServer(append(options, "-allow-launch")...)}
	}
	s.steady, s.impatient, s.starved = pair(), pair("-host-timeout", shortTimeout), pair()
}

func (s *site) startServer(options ...string) *server {
	v := &server{Cmd: s.command(append([]string{s.path("bin/pmiserv"), "serve", "-listen", "127.0.0.1:0"}, options...)...)}
	v.Stderr, v.WaitDelay = &v.log, time.Second
	stdout := bufio.NewReader(must(v.StdoutPipe()))
	check(v.Start())
	_, v.address, _ = strings.Cut(strings.TrimSpace(must(stdout.ReadString('\n'))), "=")
	v.descriptors = v.countDescriptors()
	return v
}

func (v *server) countDescriptors() int {
	open, _ := sys.NumbersIn(fmt.Sprintf("/proc/%d/fd", v.Process.Pid)) // stopServers tells of one that has died
	return len(open)
}

func (s *servers) pairs() []serverPair { return []serverPair{s.steady, s.impatient, s.starved} }

// inspectServers wants each server as it was before the first job.
func (s *site) inspectServers() {
	for _, pair := range s.pairs() {
		ask := func(words ...string) *exec.Cmd {
			return s.command(append([]string{s.path("bin/pmiserv"), words[0], "-server", pair.resident.address, "-timeout", "10"}, words[1:]...)...)
		}
		s.settle(leftoverState, func() error {
			if said, err := ask("delete", "soak").CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, said)
			}
			var held resident.ServerStatus
			text, err := ask("status", "-json").CombinedOutput()
			if err != nil || json.Unmarshal(text, &held) != nil ||
				held.Connections != 1 || held.Bytes+len(held.Jobs)+len(held.Spaces)+len(held.Barriers)+len(held.Gets) > 0 {
				return fmt.Errorf("%s has: %s", pair.resident, text)
			}
			return nil
		})
		for _, v := range []*server{pair.resident, pair.launcher} {
			s.settle(leftoverDescriptors, func() error {
				if now := v.countDescriptors(); now > v.descriptors {
					return fmt.Errorf("%s began with %d, and has %d", v, v.descriptors, now)
				}
				return nil
			})
		}
	}
}

func (s *site) stopServers() {
	for _, pair := range s.pairs() {
		for _, v := range []*server{pair.resident, pair.launcher} {
			_ = v.Process.Signal(unix.SIGTERM) // Wait tells of one that has died
			overdue := time.AfterFunc(testenv.Patience, func() { _ = v.Process.Signal(unix.SIGABRT) })
			err := v.Wait()
			overdue.Stop()
			// An agent that crashes does so on its server's stderr.
			if _, crash, crashed := strings.Cut(v.log.String(), "\ngoroutine "); err != nil || crashed {
				s.count(atTheEnd, wrongVerdicts)
				fmt.Printf("%s ended with %v: %.4000s\n", v, err, crash)
			}
		}
	}
}
