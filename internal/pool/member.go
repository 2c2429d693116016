package pool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/msg"
)

// A stage is how far a member has got.
type stage uint8

const (
	arriving stage = iota // It has not asked for slots, and may never.
	waiting
	running
	over
)

// A member is the server's side of one job.
//
// Invariant: once it is over, it holds slots only on hosts where a node of it is not done.
type member struct {
	server       *Server
	link         channelLink
	from         *host // where it runs; nil for the pool's own host
	pid          int   // 0 on another host
	parent       *member
	sharesStderr bool

	stage    stage
	since    time.Time
	ask      Ask
	id       ledger.ID
	holdings map[int]ledger.Holding // its own, or those that it shares
	leases   map[ledger.ID]int      // its own and those of its spawns, with how many slots each still has
	channels map[int]*channel
}

// Received is part of [link.Handler].
func (m *member) Received(message any) {
	s := m.server
	switch message := message.(type) {
	case Hello:
		m.parent, m.sharesStderr = s.byLease[message.Parent], m.from == nil && message.Stderr == stderrName()
		m.link.Send(s.hosts.welcome(m.from))
	case Ask:
		m.asked(message)
	case Why:
		if text := s.ledger.Explain(m.id); text != "" {
			m.link.Send(Because{Text: text})
		}
	case GiveBack:
		m.endLease(message.ID, nil)
	case Ended:
		m.end(message.Status == 0)
	case Channel:
		m.link.receivingFrom = message.Number
	case Reach:
		s.hosts.openChannel(m, m.link.receivingFrom, message)
	default:
		if c := m.channels[m.link.receivingFrom]; c != nil {
			c.passDown(message)
		}
	}
}

func (m *member) asked(ask Ask) {
	s := m.server
	if m.stage != arriving {
		m.borrow(ask.Request, m)
		return
	}
	m.stage, m.since, m.ask = waiting, time.Now(), ask
	switch {
	case m.parent != nil || len(ask.Request.Parts) == 0:
		m.borrow(ask.Request, cmp.Or(m.parent, m))
	case s.stoppedBy != 0:
		m.turnAway()
	default:
		m.id = s.ledger.NewID()
		s.byLease[m.id] = m
		s.carryOut(s.ledger.Ask(m.id, ask.Request))
		if limit := s.whyFull(); limit != "" && m.stage == waiting {
			m.refuse(fmt.Sprintf("the pool has %s; start fewer at a time, as xargs -P does", limit), msg.StatusInternal)
		}
	}
}

// borrow answers at once, with free slots or else with those of the lender.
func (m *member) borrow(request ledger.Request, lender *member) {
	id := m.server.ledger.NewID()
	grant, isGranted, refusal := m.server.ledger.Borrow(id, request)
	switch {
	case refusal != "":
		m.refuse(refusal, msg.StatusInternal)
	case isGranted:
		m.grant(Granted{ID: id, Grant: grant})
	default:
		m.grant(Granted{ID: id, Grant: m.share(request, lender.holdings), IsShared: true})
	}
}

// share deals a request over what another holds, from the member's own host on.
func (m *member) share(request ledger.Request, holdings map[int]ledger.Holding) ledger.Grant {
	all := m.server.hosts.all
	numbers := slices.DeleteFunc(slices.Sorted(maps.Keys(holdings)), m.server.ledger.IsLost)
	if own := slices.IndexFunc(numbers, func(n int) bool { return all[n] == m.from || (m.from == nil && all[n].Local) }); own > 0 {
		numbers = slices.Concat(numbers[own:], numbers[:own])
	}
	grant := ledger.Grant{Holdings: holdings}
	for _, part := range request.Parts {
		var stops []ledger.Stop
		for _, number := range numbers {
			if part.Hosts == nil || slices.Contains(part.Hosts, number) {
				stops = append(stops, ledger.Stop{Host: number, Ranks: cmp.Or(part.PerHost, max(1, len(holdings[number].Slots)/request.Width))})
			}
		}
		if stops == nil { // The other has nothing on any host that will do.
			stops = []ledger.Stop{{Ranks: part.Ranks}}
			if part.Hosts != nil {
				stops[0].Host = part.Hosts[0]
			}
		}
		grant.Parts = append(grant.Parts, stops)
	}
	return grant
}

func (m *member) grant(granted Granted) {
	s := m.server
	if !granted.IsShared {
		m.leases[granted.ID] = countSlots(granted.Grant.Holdings)
		s.tally.use(m.leases[granted.ID])
	}
	if m.stage == waiting {
		m.stage, m.since, m.id, m.holdings = running, time.Now(), granted.ID, granted.Grant.Holdings
		s.byLease[m.id] = m
	}
	m.link.Send(granted)
}

func (m *member) refuse(cause string, status int) {
	m.link.Send(Refused{Cause: cause, Status: status})
	if m.stage == waiting {
		m.end(false)
	}
}

// turnAway is for a pool that is stopping.
func (m *member) turnAway() { m.refuse("", msg.StatusSignalBase+int(m.server.stoppedBy)) }

// Closed is part of [link.Handler]. The job's process has ended, and so have its keepers.
func (m *member) Closed(error) {
	m.end(false)
	m.server.dismiss(m)
}

func (m *member) end(hasSucceeded bool) {
	s, was := m.server, m.stage
	m.stage = over
	if was != waiting && was != running {
		return
	}
	s.tally.count(hasSucceeded)
	delete(s.byLease, m.id)
	if was == waiting {
		s.carryOut(s.ledger.End(m.id, nil))
	}
	for _, c := range m.channels {
		c.abandon()
	}
	m.settle()
}

// settle frees the slots that a job which is over has no more ranks on.
func (m *member) settle() {
	if m.stage != over {
		return
	}
	inUse := map[int]bool{}
	for _, c := range m.channels {
		inUse[c.host.number] = true
	}
	for id := range m.leases {
		m.endLease(id, inUse)
	}
}

func (m *member) endLease(id ledger.ID, inUse map[int]bool) {
	s := m.server
	had, isOwn := m.leases[id]
	if !isOwn {
		return
	}
	decisions := s.ledger.End(id, inUse)
	m.leases[id] = countSlots(s.ledger.Holdings(id))
	s.tally.use(m.leases[id] - had)
	if m.leases[id] == 0 {
		delete(m.leases, id)
	}
	s.carryOut(decisions)
}

func countSlots(holdings map[int]ledger.Holding) (slots int) {
	for _, holding := range holdings {
		slots += len(holding.Slots)
	}
	return slots
}
