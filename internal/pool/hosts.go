package pool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/tunnel"
)

// signalEcho is how much sooner than the pool an agent may get a signal that is sent to both, with no line to show for it.
const signalEcho = 100 * time.Millisecond

// A host is one of the pool's.
type host struct {
	spec.Host
	number int
	survey overlay.Surveyed

	// The pool's own host has no agent, or under Slurm one that only stands for it in the job step.
	agent      int // its place in the tree, or -1
	isStarting bool
	step       spec.Env
	lost       *overlay.AgentLost // is set once the agent is gone
	channels   map[overlay.JobID]*channel
	guests     tunnel.End // brings the jobs that are started on that host
}

// hosts are the pool's hosts and their agents.
type hosts struct {
	server   *Server
	all      []*host
	byAgent  []*host
	byName   map[string]*host
	tree     *overlay.Tree
	starting int
	lastJob  overlay.JobID
}

func (hs *hosts) start(list []spec.Host, order overlay.PoolOrder) {
	config := hs.server.config
	cluster, hasOthers := config.Spec.Cluster, slices.ContainsFunc(list, func(h spec.Host) bool { return !h.Local })
	needsStep := cluster.LocalStep == spec.LocalStepAlways || (cluster.LocalStep == spec.LocalStepIfRemote && hasOthers)
	var starts []overlay.StartAgent
	hs.byName = map[string]*host{}
	for number, listed := range list {
		h := &host{Host: listed, number: number, agent: -1, channels: map[overlay.JobID]*channel{}}
		hs.all, hs.byName[h.Name] = append(hs.all, h), h
		start := overlay.StartAgent{Host: listed, Cluster: cluster, Log: config.Spec.Log, Dir: order.Origin.Dir, Pool: &order}
		if h.Local {
			h.survey = overlay.Survey(config.Process, order.Env)
			start.Host.Name, start.IsLocalStep = cmp.Or(cluster.Alias, h.Name), true
		}
		if h.Local && !needsStep {
			continue
		}
		h.agent, h.isStarting = len(starts), true
		h.guests = tunnel.End{
			Loop: config.Process.IO, Send: func(piece tunnel.Piece) { hs.tree.Send(h.agent, 0, piece) },
			Arrived: func(socket int) { hs.server.admit(socket, h) },
		}
		starts, hs.byAgent = append(starts, start), append(hs.byAgent, h)
	}
	hs.starting = len(starts)
	hs.tree = overlay.StartTree(config.Process.Loop, config.Connector, starts, hs.heard, config.Events.Emptied)
}

func (hs *hosts) heard(agent int, id overlay.JobID, message any) {
	h := hs.byAgent[agent]
	if id != 0 {
		if c := h.channels[id]; c != nil {
			c.passUp(message)
		}
		return
	}
	switch message := message.(type) {
	case overlay.Logged:
		hs.server.config.Events.Logged(message.Line)
	case overlay.InStep:
		h.step = message.Variables
	case overlay.Surveyed:
		if !h.Local {
			h.survey = message
		}
		hs.noteStarted(h)
	case tunnel.Piece:
		h.guests.Receive(message)
	case overlay.AgentSignalled:
		hs.signalled(h, message)
	case overlay.AgentLost:
		hs.lose(h, message)
	}
}

func (hs *hosts) noteStarted(h *host) {
	h.isStarting = false
	hs.starting--
	if hs.starting == 0 {
		hs.server.open()
	}
}

// signalled leaves the stop to each job. A host whose agent has been told to end gets no more.
func (hs *hosts) signalled(h *host, news overlay.AgentSignalled) {
	for _, c := range h.channelsInOrder() {
		c.tell(news)
	}
	if slices.Contains(sys.StoppingSignals(), news.Signal) {
		hs.retire(h, fmt.Sprintf("the agent on %s got %s", h.Name, unix.SignalName(news.Signal)), signalEcho)
	}
}

func (hs *hosts) lose(h *host, lost overlay.AgentLost) {
	if lost.Cause == "" {
		lost = overlay.AgentLost{Cause: "lost " + h.Name + ": its agent has ended", Blame: job.BlameHost}
	} else if lost.Blame == job.BlameRelay && !h.isStarting {
		lost.Cause, lost.Blame = "lost "+h.Name+" with the host above it", job.BlameHost
	}
	h.lost = &lost
	h.guests.Close()
	switch {
	case h.Local && h.isStarting: // Its ranks can do without.
		hs.server.say("the ranks on this host run in no job step, so scancel --signal misses them: " + lost.Cause)
		hs.noteStarted(h)
	case !h.Local:
		hs.retire(h, lost.Cause, 0)
	}
	for _, c := range h.channelsInOrder() {
		c.tell(lost)
		c.remove()
	}
}

// retire names the host, unless a job is about to do so in the same place.
func (hs *hosts) retire(h *host, cause string, delay time.Duration) {
	s := hs.server
	if s.ledger == nil {
		s.failToOpen(cause)
		return
	}
	if s.ledger.IsLost(h.number) {
		return
	}
	if !slices.ContainsFunc(h.channelsInOrder(), func(c *channel) bool { return c.isOpen && c.hasNode && c.member.sharesStderr }) {
		s.config.Process.Loop.After(delay, func() { s.say(cause + "; the pool goes on without it") })
	}
	s.tally.offer(-h.Slots)
	s.carryOut(s.ledger.LoseHost(h.number))
}

// openChannel makes one, or tells the job why there can be none.
func (hs *hosts) openChannel(m *member, number int, reach Reach) {
	h := hs.byName[reach.Host]
	if at := slices.IndexFunc(hs.all, func(h *host) bool { return h.Local }); reach.IsLocalStep && at >= 0 {
		h = hs.all[at]
	}
	switch {
	case h == nil || h.agent < 0 || h.Local != reach.IsLocalStep:
		m.link.sendOn(number, overlay.AgentLost{Cause: reach.Host + " is not a host of the pool", Blame: job.BlameSetup})
	case h.lost != nil:
		m.link.sendOn(number, overlay.AgentLost{Cause: h.lost.Cause, Blame: job.BlameHost})
	default:
		hs.lastJob++
		c := &channel{tree: hs.tree, member: m, number: number, host: h, id: hs.lastJob, isOpen: true}
		h.channels[c.id], m.channels[number] = c, c
		if reach.IsLocalStep {
			c.tell(overlay.InStep{Variables: h.step})
		}
	}
}

// welcome describes the pool to a job on that host, which is nil for the pool's own.
func (hs *hosts) welcome(from *host) Welcome {
	w := Welcome{Size: len(hs.all)}
	w.Cluster = hs.server.config.Spec.Cluster
	w.Cluster.LocalStep = spec.NoLocalStep
	if from != nil {
		w.Cluster.Alias, w.Cluster.NoFork = from.Name, false
	}
	for _, h := range hs.all {
		switch {
		case hs.server.ledger.IsLost(h.number):
			w.Lost = append(w.Lost, strings.ToLower(h.Name))
		case h.Local && from != nil: // No agent can start ranks there.
			w.OutOfReach = h.Name
		default:
			w.Hosts, w.Offers = append(w.Hosts, h.Host), append(w.Offers, Offer{h.number, h.survey})
			if h.Local && h.agent >= 0 && h.lost == nil {
				w.Cluster.LocalStep = spec.LocalStepAlways
			}
		}
	}
	return w
}
