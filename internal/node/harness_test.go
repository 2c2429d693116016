package node_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/streams"
	"github.com/muster/muster/internal/testenv/fakeloop"
)

// A rig is a node whose parts only write down what they are asked, beside what the node reports.
type rig struct {
	*node.Node
	t    *testing.T
	loop fakeloop.Loop
	core node.Core

	source   *source
	services [2]*service
	writers  msg.Processes // what the inspector finds
	catches  bool          // likewise
	events   []string
	reports  []msg.Report
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	r.loop.Pass(time.Hour)
	r.source = &source{rig: r}
	r.services = [2]*service{{rig: r, name: "pmi"}, {rig: r, name: "pmix"}}
	config := node.Config{Loop: &r.loop, Files: &loop.Queue{Loop: &r.loop}, Log: hclog.NewNullLogger(), Report: r.report}
	r.Node = node.New(config, func(core node.Core) node.Parts {
		r.core = core
		return node.Parts{Source: r.source, Inspector: r, Services: node.Services{r.services[0], r.services[1]}}
	})
	return r
}

func nameOf(message any) string { return strings.TrimPrefix(fmt.Sprintf("%T", message), "msg.") }

func (r *rig) note(format string, args ...any) {
	r.events = append(r.events, fmt.Sprintf(format, args...))
}

func (r *rig) report(report msg.Report) {
	r.reports = append(r.reports, report)
	if output, isOutput := report.(msg.Output); isOutput {
		r.note("Output %q", output.Data)
	} else {
		r.note("%s", nameOf(report))
	}
}

// expect checks all that has happened since the last call.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.events); diff != "" {
		r.t.Fatalf("(-want +got):\n%s", diff)
	}
	r.events = nil
}

func (r *rig) expectLast(want msg.Report) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.reports[len(r.reports)-1]); diff != "" {
		r.t.Fatalf("(-want +got):\n%s", diff)
	}
}

func launchOf(ranks ...int) msg.Launch {
	return msg.Launch{Size: 8, Ranks: ranks, Apps: []spec.App{{Ranks: 8}}}
}

// runRank brings the node to where it has one running rank, and forgets how.
func (r *rig) runRank() (*node.Rank, *pipe) {
	r.Obey(launchOf(0))
	r.loop.FinishWork()
	rank, stdout := r.source.ranks[0], new(pipe)
	r.core.Ranks.Started(rank, node.Process{Outputs: []node.Output{{End: stdout}}})
	r.events = nil
	return rank, stdout
}

func (r *rig) Catches(*node.Rank, syscall.Signal) bool          { return r.catches }
func (*rig) FindMPI(_ *node.Rank, done func(bool))              { done(false) }
func (*rig) FindPort() msg.FreePort                             { return msg.FreePort{Port: 7} }
func (*rig) Sample(_ msg.Depth, done func([]msg.Sample))        { done([]msg.Sample{{Memory: 7}}) }
func (r *rig) FindWriters(_ []string, done func(msg.Processes)) { done(r.writers) }

type source struct {
	rig      *rig
	refusal  error // of Prepare
	overflow error // of Start
	ranks    []*node.Rank
}

func (s *source) Prepare(_ *node.Group, done func(error)) {
	s.rig.core.Tasks.InTurn(func() { s.rig.note("source prepares") }, func() { done(s.refusal) })
}

func (s *source) Start(ranks []*node.Rank) error {
	for _, r := range ranks {
		s.rig.note("source starts %d.%d", r.Proc.Rank, r.Proc.Start)
	}
	s.ranks = append(s.ranks, ranks...)
	return s.overflow
}

func (s *source) Signal(r *node.Rank, signal syscall.Signal) {
	if r.IsRunning() {
		s.rig.note("source sends %d to rank %d", signal, r.Proc.Rank)
	}
}

func (s *source) Obey(order msg.Order) { s.rig.note("source obeys %s", nameOf(order)) }

func (s *source) End(how node.End) {
	if how.Spare {
		s.rig.note("source spares")
	} else {
		s.rig.note("source ends by %d", how.Signal)
	}
}

type service struct {
	rig       *rig
	name      string
	lastWords msg.Report // that it reports when a rank ends
	isSlow    bool       // to close
	closed    func()
}

func (s *service) Add(*node.Group) error     { return nil }
func (*service) RankEnv(*node.Rank) spec.Env { return nil }
func (s *service) Obey(order msg.Order)      { s.rig.note("%s obeys %s", s.name, nameOf(order)) }
func (s *service) Waits() []msg.Wait {
	return []msg.Wait{{Barrier: msg.Barrier{BarrierID: msg.BarrierID{Name: s.name}}}}
}

func (s *service) Prepare(_ *node.Group, done func(error)) {
	s.rig.note("%s prepares", s.name)
	done(nil)
}

func (s *service) RankEnded(*node.Rank) {
	if s.lastWords != nil {
		s.rig.core.Report(s.lastWords)
	}
}

func (s *service) Close(done func()) {
	s.closed = done
	if !s.isSlow {
		done()
	}
}

// A pipe is read only when the node has a reason of its own to.
type pipe struct {
	unread    string
	isHungUp  bool
	isFlooded bool // There is always more to read.
	ready     func()
}

func (p *pipe) Await(ready func()) error {
	p.ready = ready
	return nil
}

func (*pipe) Close() {}

func (p *pipe) Read(buffer []byte) (int, error) {
	if p.isFlooded {
		return len(buffer), nil
	}
	if p.unread == "" && !p.isHungUp {
		return 0, streams.ErrNotReady
	}
	n := copy(buffer, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *pipe) OtherEnd() (name string, isTerminal bool) {
	if p.isHungUp {
		return "", false
	}
	return "pipe:[1]", false
}
