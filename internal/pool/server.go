package pool

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/internal/tunnel"
)

// maxWaiting is the most jobs that may wait in one pool. Each is a process, with a few threads and a few MiB.
const maxWaiting = 4096

// Events are what a [Server] has to say.
type Events struct {
	Opened  func(err error) // All hosts are there, or one cannot be.
	Idle    func()          // The last job has gone.
	Emptied func()          // The last link to an agent has closed.
	Say     func(line string)
	Logged  func(line []byte)
}

// Config is what a [Server] needs.
type Config struct {
	Process   *nodehost.Process
	Spec      spec.Job // has the hosts, and the command as its one program
	Connector overlay.Connector
	Events    Events
}

// A Server is a pool. It belongs to the loop.
type Server struct {
	config  Config
	socket  string
	types   link.Types
	account *limits.Account
	hosts   hosts

	ledger    *ledger.Ledger // nil until all hosts are there
	isClosed  bool
	stoppedBy syscall.Signal // 0 unless it is stopping
	tally     tally
	members   map[*member]bool
	greeting  int                   // connections that are not members yet
	byLease   map[ledger.ID]*member // those that wait or run
}

// Start listens, and starts the agents. It may block, so it is for before the loop runs.
func Start(config Config) (*Server, error) {
	s := &Server{
		config: config, socket: "@muster-pool-" + trust.NewName(), types: linkTypes(), account: config.Process.OpenAccount(),
		members: map[*member]bool{}, byLease: map[ledger.ID]*member{},
	}
	if err := tunnel.Listen(config.Process.IO, s.socket, func(socket int) { s.admit(socket, nil) }); err != nil {
		return nil, fmt.Errorf("cannot listen for the pool's jobs: %w", err)
	}
	config.Process.SuitToLinks()
	what := config.Spec
	s.hosts.server = s
	s.hosts.start(place.New(what, config.Process.Hostname).Hosts,
		overlay.PoolOrder{Socket: s.socket, Env: what.Apps[0].Env, Origin: overlay.FindOrigin(what), Scheduler: what.Node.Scheduler})
	if s.hosts.starting == 0 {
		config.Process.Loop.Defer(s.open)
	}
	return s, nil
}

// Address returns the value of [spec.PoolVariable].
func (s *Server) Address() string { return s.socket }

// Starting returns the hosts that have yet to be heard from, and how many have an agent.
func (s *Server) Starting() (hosts []spec.Host, all int) {
	for _, h := range s.hosts.byAgent {
		if h.isStarting && h.lost == nil {
			hosts = append(hosts, h.Host)
		}
	}
	return hosts, len(s.hosts.byAgent)
}

// IsStarting reports whether [Events.Opened] is still to come.
func (s *Server) IsStarting() bool { return s.ledger == nil && !s.isClosed }

func (s *Server) open() {
	if s.isClosed {
		return
	}
	var offered []ledger.Host
	for _, h := range s.hosts.all {
		offered = append(offered, ledger.Host{Name: h.Name, Slots: h.Slots, GPUs: h.survey.GPUs})
		s.tally.offer(h.Slots)
	}
	s.ledger = ledger.New(offered)
	s.config.Events.Opened(nil)
}

func (s *Server) failToOpen(cause string) {
	if !s.isClosed {
		s.isClosed = true
		s.config.Process.Loop.Defer(func() { s.config.Events.Opened(errors.New(cause)) })
	}
}

// say keeps quiet about what the pool's own end brings about.
func (s *Server) say(line string) {
	if s.stoppedBy == 0 && !s.isClosed {
		s.config.Events.Say(line)
	}
}

// admit takes over the socket of a job on that host, which is nil for the pool's own.
func (s *Server) admit(socket int, from *host) {
	if s.ledger == nil || s.isClosed {
		sys.Close(socket)
		return
	}
	m := &member{server: s, from: from, leases: map[ledger.ID]int{}, channels: map[int]*channel{}}
	if from == nil {
		m.pid, _ = sys.OwnUsersPeer(socket) // It has been checked.
	}
	s.greeting++
	s.account.Take(1)
	go func() {
		_ = sys.SetNonblocking(socket) // A tunnel's is not yet. It fails only for a closed descriptor.
		file := os.NewFile(uintptr(socket), "job")
		l, err := openLink(file)
		s.config.Process.IO.Post(func() {
			s.greeting--
			if err != nil { // The job says why.
				_ = file.Close()
				s.dismiss(m)
				return
			}
			s.members[m], m.link.Link = true, l
			l.Attach(s.config.Process.IO, s.types, m)
		})
	}()
}

func (s *Server) dismiss(m *member) {
	delete(s.members, m)
	s.account.Release(1)
	if s.IsIdle() {
		s.config.Events.Idle()
	}
}

// whyFull names the limit that the line has passed, or returns "".
func (s *Server) whyFull() string {
	switch waiting := s.ledger.Waiting(); {
	case waiting > maxWaiting:
		return fmt.Sprintf("its limit of %d waiting jobs", maxWaiting)
	case s.account.Unreserved() < 0:
		_, hard := sys.DescriptorLimit()
		return fmt.Sprintf("as many waiting jobs as its limit of %d open files allows (ulimit -Hn)", hard)
	}
	return ""
}

func (s *Server) carryOut(decisions []ledger.Decision) {
	for _, decision := range decisions {
		switch m := s.byLease[decision.ID]; {
		case s.stoppedBy != 0:
			m.turnAway()
		case decision.Refusal != "":
			m.refuse(decision.Refusal, msg.StatusInternal)
		default:
			m.grant(Granted{ID: decision.ID, Grant: decision.Grant})
		}
	}
}

// IsIdle reports whether no job is connected.
func (s *Server) IsIdle() bool { return len(s.members)+s.greeting == 0 }

// HasRunningJobs reports whether some job has its slots, and is not over.
func (s *Server) HasRunningJobs() bool { return len(s.byLease) > s.waiting() }

func (s *Server) waiting() int {
	if s.ledger == nil {
		return 0
	}
	return s.ledger.Waiting()
}

// Signal passes a signal on to each job that runs. One that a rank has started is left to that rank's job.
func (s *Server) Signal(signal syscall.Signal) {
	for m := range s.members {
		if m.stage == running && m.parent == nil {
			m.link.Send(Signalled{Signal: signal})
		}
	}
}

// Stop is Signal, and also turns away every job that has not started.
func (s *Server) Stop(signal syscall.Signal) {
	s.stoppedBy = signal
	for m := range s.members {
		if m.stage == waiting {
			m.turnAway()
		}
	}
	s.Signal(signal)
}

// RunningPIDs returns the processes of the jobs on this host that [Server.Signal] reaches.
func (s *Server) RunningPIDs() (pids []int) {
	for m := range s.members {
		if m.stage == running && m.parent == nil && m.pid != 0 {
			pids = append(pids, m.pid)
		}
	}
	return pids
}

// Tree returns the pool's agents.
func (s *Server) Tree() *overlay.Tree { return s.hosts.tree }

// Close hangs up on the agents. [Events.Emptied] follows, unless the tree is empty.
func (s *Server) Close() {
	s.isClosed = true
	s.hosts.tree.HangUp()
}

func stderrName() string { return fmt.Sprint(sys.FileIDOf(syscall.Stderr)) }
