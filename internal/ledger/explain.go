package ledger

import (
	"fmt"
	"slices"
)

// Wants says in words what a request takes, such as "4 slots and 2 GPUs".
func (r Request) Wants() string {
	ranks := 0
	for _, p := range r.Parts {
		ranks += p.Ranks
	}
	text := count(ranks*r.Width, "slot")
	if r.GPUs > 0 {
		text += " and " + count(ranks*r.GPUs, "GPU")
	}
	if r.WholeHosts {
		text = "whole hosts for " + count(ranks, "rank")
	}
	return text
}

// Explain says what a job is waiting for. It returns "" for one that is not in line.
func (l *Ledger) Explain(id ID) string {
	ahead := slices.IndexFunc(l.waiting, func(c *claim) bool { return c.id == id })
	if ahead < 0 {
		return ""
	}
	c := l.waiting[ahead]
	var free, all amount
	for host := range l.hosts {
		if !l.isLost[host] {
			free, all = free.plus(l.free[host]), all.plus(l.hosts[host].whole())
		}
	}
	text := fmt.Sprintf("waiting for %s; the pool has %d of %s free", c.wants(), free.slots, count(all.slots, "slot"))
	if c.request.GPUs > 0 {
		text += fmt.Sprintf(" and %d of %s", free.gpus, count(all.gpus, "GPU"))
	}
	if ahead > 0 {
		text += ", and " + count(ahead, "job") + " ahead in line"
	}
	return text
}

func (c *claim) wants() string {
	first := c.parts[0]
	switch {
	case c.whole != nil && first.Hosts == nil:
		return "the whole pool"
	case len(first.Hosts) == 1 && len(c.parts) == 1:
		return c.request.Wants() + " on " + c.hosts[first.Hosts[0]].Name
	case len(first.Hosts) == 1:
		return c.request.Wants() + " on " + c.hosts[first.Hosts[0]].Name + " and others"
	case len(first.counts) > 1:
		return c.request.Wants() + " on " + count(len(first.counts), "host")
	}
	return c.request.Wants()
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
