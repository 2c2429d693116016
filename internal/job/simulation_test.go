package job_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmiserver/protocol"
	"github.com/muster/muster/kvs"
)

// A simulation is a real job and a real server on each node. Its clock, links and processes are made up, and each of
// their steps takes a random time.
type simulation struct {
	job    *job.Job
	random *rand.Rand
	rounds int // of put, barrier and get in each rank's program

	mayLoseRanks bool // so a neighbour need not have put its value

	now     time.Time
	agenda  []happening // soonest first
	latest  job.Effects
	nodes   map[int]*simNode // of this attempt
	attempt int
	passed  int // barriers of this attempt

	// observe sees each event before the job does, and the effects after.
	observe func(event job.Event, step func() job.Effects)
	faults  []string // what a rank or a node has seen that must not be
}

type happening struct {
	at time.Time
	do func()
}

func (s *simulation) at(moment time.Time, do func()) {
	place, _ := slices.BinarySearchFunc(s.agenda, moment, func(h happening, moment time.Time) int {
		if h.at.After(moment) {
			return 1
		}
		return -1
	})
	s.agenda = slices.Insert(s.agenda, place, happening{moment, do})
}

func (s *simulation) within(longest time.Duration) time.Time {
	return s.now.Add(time.Duration(s.random.Int64N(int64(longest))))
}

// run returns when the job is done, or nothing more can happen.
func (s *simulation) run() {
	for s.step(job.Begin{}); len(s.agenda) > 0 && !s.latest.Done; {
		next := s.agenda[0]
		s.agenda, s.now = s.agenda[1:], next.at
		next.do()
	}
}

func (s *simulation) step(event job.Event) {
	wake := s.latest.Wake
	s.observe(event, func() job.Effects {
		s.latest = s.job.Step(s.now, event)
		return s.latest
	})
	for _, event := range s.latest.Log {
		if _, is := event.(eventlog.BarrierPassed); is {
			s.passed++
		}
	}
	for _, order := range s.latest.Orders {
		n := s.node(order.Node)
		n.down = later(n.down, s.within(time.Millisecond))
		s.at(n.down, func() { n.obey(order.Order) })
	}
	if s.latest.Restarting {
		s.nodes, s.attempt, s.passed = map[int]*simNode{}, s.attempt+1, 0
	}
	if next := s.latest.Wake; next != wake && !next.IsZero() {
		s.at(next, func() { s.step(job.Woken{}) })
	}
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// living returns this attempt's processes, in an order that depends only on the seed.
func (s *simulation) living() (all []*process) {
	for _, n := range s.nodes {
		all = append(all, n.living...)
	}
	slices.SortFunc(all, func(p, q *process) int { return p.Rank - q.Rank })
	return all
}

type simNode struct {
	*simulation
	index    int
	server   *protocol.Server
	launch   msg.Launch
	up, down time.Time // when the last message each way arrives
	living   []*process
	starting int
	isEnding bool
	isGone   bool
}

func (s *simulation) node(index int) *simNode {
	if s.nodes[index] == nil {
		n := &simNode{simulation: s, index: index}
		n.server = protocol.New(hclog.NewNullLogger(), kvs.NewStore(1<<20), nil, func() time.Time { return s.now }, n.report)
		s.nodes[index] = n
	}
	return s.nodes[index]
}

func (n *simNode) report(report msg.Report) { n.send(job.Reported{Node: n.index, Report: report}) }

func (n *simNode) send(event job.Event) {
	if n.isGone {
		return
	}
	n.up = later(n.up, n.within(time.Millisecond))
	n.at(n.up, func() {
		if n.nodes[n.index] == n {
			n.step(event)
		}
	})
}

func (n *simNode) obey(order msg.Order) {
	if n.isGone {
		return
	}
	switch order := order.(type) {
	case msg.Launch:
		if n.launch = order; n.server.Add(order) != nil {
			n.faults = append(n.faults, "a node has had two launches")
		}
		for _, number := range order.Ranks {
			n.start(msg.Proc{Group: order.Group, Rank: number})
		}
	case msg.RestartRank:
		n.start(order.Proc)
	case msg.FenceDone:
		n.server.FenceDone(order)
	case msg.WatchBarriers:
		n.server.WatchBarriers(order)
	case msg.Reopen:
		n.server.Reopen(order)
	case msg.RankDied:
		n.server.RankDied(order)
	case msg.Finish:
		n.isEnding = true
		n.doneIfEmpty()
	case msg.Stop:
		n.isEnding = true
		for _, p := range n.living {
			p.end(msg.Exited{Signal: order.Signal})
		}
		n.doneIfEmpty()
	}
}

func (n *simNode) start(proc msg.Proc) {
	n.starting++
	n.at(n.within(3*time.Millisecond), func() {
		if n.starting--; n.isEnding || n.isGone {
			return
		}
		p := &process{Proc: proc, node: n}
		p.session, n.living = n.server.Open(proc, p), append(n.living, p)
		if n.report(msg.Started{Proc: proc, PID: 100 + proc.Rank}); n.starting == 0 && proc.Start == 0 {
			n.report(msg.Launched{Group: proc.Group})
		}
		p.begin()
	})
}

func (n *simNode) doneIfEmpty() {
	if n.isEnding && len(n.living) == 0 {
		n.report(msg.Done{})
		n.isGone = true
	}
}

// die takes the node's processes along, as its keeper would.
func (n *simNode) die() {
	n.send(job.Lost{Node: n.index, Cause: "lost a host"})
	n.isGone, n.living = true, nil
}

// A process sends each request of its script when the last has had its reply, and then exits.
type process struct {
	msg.Proc
	node    *simNode
	session *protocol.Session
	script  []exchange
	isDead  bool
}

type exchange struct{ request, inReply string }

// begin goes on from the barrier that the others are at, as a program that is written for -restart rank does.
func (p *process) begin() {
	n := p.node
	p.script = []exchange{{"cmd=init pmi_version=1 pmi_subversion=1", "rc=0"}}
	for round := n.passed; round < n.rounds; round++ {
		key := fmt.Sprintf("kvsname=%s key=k%d-", n.launch.Space, round)
		value := fmt.Sprintf("value=attempt%d", n.attempt)
		p.script = append(p.script, exchange{fmt.Sprintf("cmd=put %s%d %s", key, p.Rank, value), "rc=0"}, exchange{"cmd=barrier_in", "barrier_out"})
		if !n.mayLoseRanks {
			p.script = append(p.script, exchange{fmt.Sprintf("cmd=get %s%d", key, (p.Rank+1)%n.launch.Size), value})
		}
	}
	p.script = append(p.script, exchange{"cmd=finalize", "finalize_ack"})
	p.proceed()
}

func (p *process) proceed() {
	p.node.at(p.node.within(time.Millisecond), func() {
		if len(p.script) == 0 {
			p.end(msg.Exited{})
		} else if !p.isDead && !p.node.isGone {
			p.session.Received([]byte(p.script[0].request + "\n"))
		}
	})
}

func (p *process) Write(reply []byte) {
	if want := p.script[0]; !strings.Contains(string(reply), want.inReply) {
		p.node.faults = append(p.node.faults, fmt.Sprintf("%v sent %q and got %q", p.Proc, want.request, reply))
	}
	p.script = p.script[1:]
	p.proceed()
}

func (*process) PassesFiles() bool             { return false }
func (*process) WriteFiles([]byte, []int) bool { return false }
func (*process) Pause()                        {}
func (*process) Resume()                       {}

// end closes the connection some time before the status is known.
func (p *process) end(how msg.Exited) {
	n := p.node
	if p.isDead || n.isGone {
		return
	}
	p.isDead, how.Proc = true, p.Proc
	p.session.Close()
	n.at(n.within(3*time.Millisecond), func() {
		n.living = slices.DeleteFunc(slices.Clone(n.living), func(other *process) bool { return other == p })
		n.report(how)
		n.doneIfEmpty()
	})
}

// deadlySignals give each death of an attempt a status of its own, more often than not.
var deadlySignals = []syscall.Signal{syscall.SIGKILL, syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGABRT, syscall.SIGFPE, syscall.SIGILL}
