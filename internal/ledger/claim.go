package ledger

import (
	"cmp"
	"fmt"
	"slices"
)

// A Request is what a job needs.
type Request struct {
	Parts []Part
	Width int // slots for each rank, at least 1
	GPUs  int // for each rank

	WholeHosts bool // It shares no host, however few ranks it has there.
}

// A Part is some of a job's ranks, at least one.
type Part struct {
	Ranks   int
	Hosts   []int // to choose from; nil for all
	PerHost int   // how many go to each host; 0 for as few hosts as will do
}

// A claim is a request, as it applies to the hosts that are left.
type claim struct {
	id      ID
	request Request
	shape   string // is the same for claims that fit into the same room
	hosts   []Host
	each    amount // that a rank takes
	parts   []part

	whole *layout        // is set if it does not fit even into the empty pool, and so takes all of its hosts
	kept  map[int]amount // the hosts that are kept for it; nil until it waits only for jobs that have passed it
}

type part struct {
	Part
	candidates []int
	counts     []int // with PerHost, the ranks of each host, descending
}

// A layout is a place for all parts of a claim.
type layout struct {
	parts [][]Stop
	takes map[int]amount
}

func (l *Ledger) newClaim(id ID, request Request) (c *claim, refusal string) {
	c = &claim{id: id, request: request, shape: fmt.Sprint(request), hosts: l.hosts, each: amount{request.Width, request.GPUs}}
	for _, wanted := range request.Parts {
		p, refusal := l.newPart(wanted, c.each)
		if refusal != "" {
			return nil, refusal
		}
		c.parts = append(c.parts, p)
	}
	empty := make([]amount, len(l.hosts))
	for i, host := range l.hosts {
		empty[i] = host.whole()
	}
	if _, fits := c.fit(empty); !fits {
		c.whole = c.overflow(empty, l.isLost)
	}
	return c, ""
}

func (l *Ledger) newPart(wanted Part, each amount) (p part, refusal string) {
	p.Part = wanted
	for host := range l.among(wanted.Hosts) {
		if l.hosts[host].GPUs >= each.gpus {
			p.candidates = append(p.candidates, host)
		}
	}
	if len(p.candidates) == 0 {
		return p, l.lackOfGPUs(wanted, each.gpus)
	}
	needed, most := 1, 1 // hosts, and ranks on one
	if wanted.PerHost > 0 {
		p.counts = dealt(wanted.Ranks, wanted.PerHost, len(p.candidates))
		needed, most = len(p.counts), p.counts[0]
	}
	left := slices.DeleteFunc(slices.Clone(p.candidates), l.IsLost)
	if len(left) < needed {
		lost := p.candidates[slices.IndexFunc(p.candidates, l.IsLost)]
		return p, "the pool has lost " + l.hosts[lost].Name + ", and the job cannot do without it"
	}
	// A host that is too small is taken whole, but only if there are too few others.
	p.candidates = slices.DeleteFunc(slices.Clone(left), func(host int) bool { return !l.hosts[host].whole().covers(each.times(most)) })
	if len(p.candidates) < needed {
		p.candidates = left
	}
	return p, ""
}

// among yields the hosts of a [Part.Hosts].
func (l *Ledger) among(hosts []int) func(yield func(int) bool) {
	if hosts != nil {
		return slices.Values(hosts)
	}
	return func(yield func(int) bool) {
		for host := range l.hosts {
			if !yield(host) {
				return
			}
		}
	}
}

func (l *Ledger) lackOfGPUs(wanted Part, gpus int) string {
	if len(wanted.Hosts) == 1 {
		host := l.hosts[wanted.Hosts[0]]
		return fmt.Sprintf("-gpus-per-proc %d: %s has %s", gpus, host.Name, count(host.GPUs, "GPU"))
	}
	return fmt.Sprintf("-gpus-per-proc %d: no host of the pool has %s", gpus, count(gpus, "GPU"))
}

// dealt returns how many ranks each host gets that gets any, if they go round the hosts perHost at a time.
func dealt(ranks, perHost, hosts int) []int {
	counts := make([]int, min(hosts, (ranks+perHost-1)/perHost))
	for turn := 0; ranks > 0; turn++ {
		counts[turn%len(counts)] += min(perHost, ranks)
		ranks -= perHost
	}
	return counts
}

// need returns what some ranks take of a host.
func (c *claim) need(host, ranks int) amount {
	if c.request.WholeHosts {
		return c.hosts[host].whole()
	}
	return c.each.times(ranks).atMost(c.hosts[host].whole())
}

// fit finds a place for the claim in what is free.
func (c *claim) fit(free []amount) (at layout, fits bool) {
	if c.whole != nil {
		for host, taken := range c.whole.takes {
			if !free[host].covers(taken) {
				return layout{}, false
			}
		}
		return *c.whole, true
	}
	at = layout{parts: make([][]Stop, len(c.parts)), takes: map[int]amount{}}
	left := func(host int) amount { return free[host].minus(at.takes[host]) }
	for _, hasChoice := range []bool{false, true} { // A part that can go elsewhere must not take the place of one that cannot.
		for i, p := range c.parts {
			if (len(p.candidates) > 1) != hasChoice {
				continue
			}
			stops := c.choose(p, left)
			if stops == nil {
				return layout{}, false
			}
			for _, stop := range stops {
				at.takes[stop.Host] = at.takes[stop.Host].plus(c.need(stop.Host, stop.Ranks))
			}
			at.parts[i] = p.asList(stops)
		}
	}
	return at, true
}

// choose returns the ranks that each host is to get, or nil if there is no room.
func (c *claim) choose(p part, left func(host int) amount) []Stop {
	if p.counts != nil {
		return c.spread(p, left)
	}
	return pack(c.rooms(p, left), p.Ranks)
}

// rooms returns how many ranks each candidate could take, if any.
func (c *claim) rooms(p part, left func(host int) amount) (rooms []Stop) {
	for _, host := range p.candidates {
		if ranks := left(host).holds(c.need(host, 1)); ranks > 0 {
			rooms = append(rooms, Stop{host, ranks})
		}
	}
	return rooms
}

// pack takes the fewest hosts. The last is the tightest that will do, which leaves the larger gaps to larger jobs.
func pack(rooms []Stop, ranks int) (stops []Stop) {
	slices.SortStableFunc(rooms, func(a, b Stop) int { return b.Ranks - a.Ranks })
	for ; len(rooms) > 0 && rooms[0].Ranks < ranks; rooms = rooms[1:] {
		stops = append(stops, rooms[0])
		ranks -= rooms[0].Ranks
	}
	if len(rooms) == 0 {
		return nil
	}
	tightest := rooms[0]
	for _, room := range rooms {
		if room.Ranks >= ranks && room.Ranks < tightest.Ranks {
			tightest = room
		}
	}
	stops = append(stops, Stop{tightest.Host, ranks})
	slices.SortFunc(stops, func(a, b Stop) int { return a.Host - b.Host })
	return stops
}

// spread gives each count a host of its own, the fullest that will do.
func (c *claim) spread(p part, left func(host int) amount) (stops []Stop) {
	fullestFirst := slices.SortedStableFunc(slices.Values(p.candidates), func(a, b int) int { return left(a).slots - left(b).slots })
	isUsed := map[int]bool{}
	var untried []int
	for i, ranks := range p.counts {
		if i == 0 || ranks != p.counts[i-1] {
			untried = fullestFirst
		}
		at := slices.IndexFunc(untried, func(host int) bool { return !isUsed[host] && left(host).covers(c.need(host, ranks)) })
		if at < 0 {
			return nil
		}
		stops = append(stops, Stop{untried[at], ranks})
		isUsed[untried[at]], untried = true, untried[at+1:]
	}
	slices.SortFunc(stops, func(a, b Stop) int { return cmp.Or(b.Ranks-a.Ranks, a.Host-b.Host) })
	return stops
}

// asList turns the ranks of each host into a list that deals them so, in turns of PerHost.
func (p part) asList(stops []Stop) []Stop {
	for i := range stops {
		if p.PerHost > 0 {
			stops[i].Ranks = min(stops[i].Ranks, p.PerHost)
		}
	}
	return stops
}

// overflow lays out each part as if it were alone, and takes all of each host that the job may use.
func (c *claim) overflow(empty []amount, isLost []bool) *layout {
	at := &layout{takes: map[int]amount{}}
	all := func(host int) amount { return empty[host] }
	for _, p := range c.parts {
		stops := c.choose(p, all)
		if stops == nil {
			stops = c.rooms(p, all)
		}
		for _, stop := range stops {
			at.takes[stop.Host] = empty[stop.Host]
		}
		for host := range empty {
			if p.Hosts == nil && !isLost[host] {
				at.takes[host] = empty[host]
			}
		}
		at.parts = append(at.parts, p.asList(stops))
	}
	return at
}
