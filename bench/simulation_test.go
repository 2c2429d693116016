package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

// A simulation runs the real mpiexec on a job of many hosts. One path down its tree of hosts has real agents and ranks.
// Every other branch is played by this process, at the far end of a real link.
//
// The job is `load shared`. At the end of each phase, mpiexec's next orders are held up until all has been measured.
type simulation struct {
	hosts, ranksEach, fanout int
	program                  string // a build of testdata/load.c

	t       testing.TB
	reached [phases]sync.WaitGroup // by each of mpiexec's own links
	passed  [phases]chan struct{}
	running sync.WaitGroup

	mutex sync.Mutex
	path  []*hop // from the top down
}

const phases = 3

var phaseNames = [phases]string{"launch", "exchange", "finalize"}

// A reading is what one phase has cost.
type reading struct {
	processes []usage   // of mpiexec and the real agents, from the top down
	links     []traffic // above each of those agents
}

// login stands in for ssh. It leaves its streams to the simulation.
const login = "#!/bin/sh\n(echo $$ $2 >%s)\nexec sleep 3600\n"

func (s *simulation) run() (readings [phases]reading) {
	folder := s.t.TempDir()
	check(s.t, unix.Mkfifo(folder+"/logins", 0o600))
	check(s.t, os.WriteFile(folder+"/login", fmt.Appendf(nil, login, folder+"/logins"), 0o700))
	logins, err := os.OpenFile(folder+"/logins", os.O_RDWR, 0)
	check(s.t, err)
	defer logins.Close()
	for phase := range phases {
		s.reached[phase].Add(s.fanout)
		s.passed[phase] = make(chan struct{})
	}
	ctx, giveUp := context.WithCancelCause(s.t.Context())
	defer giveUp(nil)
	go s.answerLogins(logins, giveUp)

	// Uneven hosts make the node map as long as the list of hosts.
	var hosts strings.Builder
	for i := range s.hosts {
		fmt.Fprintf(&hosts, "node%d:%d\n", i, s.ranksEach+1-i%2*2)
	}
	check(s.t, os.WriteFile(folder+"/hosts", []byte(hosts.String()), 0o600))
	top := exec.CommandContext(ctx, testenv.Mpiexec(s.t), "-f", folder+"/hosts", "-fanout", strconv.Itoa(s.fanout),
		"-launcher-exec", folder+"/login", "-host-timeout", "3600", s.program, "shared")
	top.Stderr = os.Stderr
	check(s.t, top.Start())
	ended := make(chan error, 1)
	go func() { ended <- top.Wait() }()

	var before []usage
	for phase := range phases {
		reached := make(chan struct{})
		go func() { s.reached[phase].Wait(); close(reached) }()
		select {
		case <-reached:
		case err := <-ended:
			s.t.Fatalf("mpiexec has ended during the %s: %v", phaseNames[phase], errors.Join(err, context.Cause(ctx)))
		}
		readings[phase], before = s.read(top.Process.Pid, before)
		close(s.passed[phase])
	}
	check(s.t, errors.Join(<-ended, context.Cause(ctx)))
	s.running.Wait()
	check(s.t, context.Cause(ctx))
	for i, h := range s.path { // the last round trip
		readings[phases-1].links[i].add(h.take())
	}
	return readings
}

// read takes the totals of the last reading, and returns those of this one.
func (s *simulation) read(top int, before []usage) (r reading, totals []usage) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	totals = []usage{usageBelow(top)}
	for _, h := range s.path {
		totals, r.links = append(totals, usageBelow(h.agent)), append(r.links, h.take())
	}
	for i, u := range totals {
		if before != nil {
			u.cpu -= before[i].cpu
		}
		r.processes = append(r.processes, u)
	}
	return r, totals
}

func (s *simulation) answerLogins(logins *os.File, giveUp func(error)) {
	for lines := bufio.NewScanner(logins); lines.Scan(); {
		var pid, node int
		if _, err := fmt.Sscanf(lines.Text(), "%d node%d", &pid, &node); err != nil {
			giveUp(fmt.Errorf("login %q: %w", lines.Text(), err))
			continue
		}
		s.running.Go(func() {
			if err := s.beHost(pid, node); err != nil {
				giveUp(fmt.Errorf("node%d: %w", node, err))
			}
			_ = unix.Kill(pid, unix.SIGKILL) // its parent may have been quicker
		})
	}
}

// isReal is true of the first child of each real host.
func (s *simulation) isReal(node int) bool {
	first := 0
	for first < node {
		first = (first + 1) * s.fanout
	}
	return first == node
}

// The network of the estimate.
const (
	bytesPerSecond = 25e9 / 8
	roundTrip      = 100 * time.Microsecond
	loginTime      = 250 * time.Millisecond
)

// estimate lets nothing overlap: each process on the path works in turn, and sends to its children one after the other.
func (s *simulation) estimate(phase int, r reading) (wall time.Duration) {
	for _, u := range r.processes {
		wall += u.cpu
	}
	for _, l := range r.links {
		wall += time.Duration(float64(s.fanout)*float64(l.down+l.up)/bytesPerSecond*1e9) + time.Duration(l.roundTrips)*roundTrip
		if phase == 0 {
			wall += loginTime
		}
	}
	return wall
}

// BenchmarkSimulation goes to 262,144 ranks. A wire client asks its agent for each key, and libpmi reads them from the snapshot.
func BenchmarkSimulation(b *testing.B) {
	t := table{{"Ranks", "Hosts", "Client", "Phase", "Top: CPU", "memory", "Leaf: CPU", "memory", "Top link: down", "up", "Leaf link: down", "up", "Round trips", "Estimate"}}
	for _, row := range []struct {
		hosts  int
		client string
		build  func(testing.TB) string
	}{{512, "wire", load}, {4096, "wire", load}, {4096, "libpmi", loadWithLibpmi}} {
		b.Run(fmt.Sprint(row.hosts, "-", row.client), func(b *testing.B) {
			s := &simulation{t: b, hosts: row.hosts, ranksEach: 64, fanout: 16, program: row.build(b)}
			for phase, r := range s.run() {
				top, leaf, first, last := r.processes[0], r.processes[len(r.processes)-1], r.links[0], r.links[len(r.links)-1]
				t.add(s.hosts*s.ranksEach, s.hosts, row.client, phaseNames[phase], duration(top.cpu), size(top.peak), duration(leaf.cpu), size(leaf.peak),
					size(first.down), size(first.up), size(last.down), size(last.up), max(first.roundTrips, last.roundTrips), duration(s.estimate(phase, r)))
			}
		})
	}
	t.print(b, "simulation")
}

// The real ranks check the simulated ranks' values, and the simulation checks mpiexec's status.
func TestALinkCarriesTheDataOfAnExchangeOnce(t *testing.T) {
	s := &simulation{t: t, hosts: 32, ranksEach: 3, fanout: 3, program: load(t)}
	exchange := s.run()[1]
	if len(exchange.links) != 3 {
		t.Fatalf("the real path has %d links, want 3", len(exchange.links))
	}
	data := int64(s.hosts * s.ranksEach * valueSize)
	for depth, l := range exchange.links {
		if l.down < data || l.down > 2*data || l.roundTrips != 2 {
			t.Errorf("link %d has carried %+v for %d bytes of values", depth, l, data)
		}
	}
}
