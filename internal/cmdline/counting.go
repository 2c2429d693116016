package cmdline

import (
	"slices"

	"github.com/muster/muster/internal/mapping"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// A partCounter finds out how many cores, sockets or other parts the job's hosts have.
type partCounter struct {
	view    hostView
	request *mapping.Request
	ask     func(spec.Cluster, []spec.Host, spec.Census) []int // is nil if no other host is to be asked
	warn    func(line string)
	// namedSlotPart is what a key has said that a slot is, or "".
	namedSlotPart spec.Part
}

// count returns how many parts of a kind the job may use on each of some hosts. One that cannot be asked is taken to be
// like this host: if it is down, the job says so when it needs it.
func (c partCounter) count(hosts []spec.Host, part spec.Part) ([]int, error) {
	counts := make([]int, len(hosts))
	var others []spec.Host
	var places []int
	for i, host := range hosts {
		if node := c.view.nodesOf([]spec.Host{host})[0]; !node.Local {
			others, places = append(others, node), append(places, i)
		}
	}
	switch {
	case len(others) == 0:
	case c.ask == nil:
		c.warn("a dry run asks no other host, and takes each to have as many of " + string(part) + " as this one")
	default:
		for i, count := range c.ask(c.view.job.Cluster, others, spec.Census{Part: part, Within: c.view.job.Node.Placement}) {
			counts[places[i]] = count
		}
	}
	if !slices.Contains(counts, 0) {
		return counts, nil
	}
	own, err := place.CountParts(sys.This(), part, c.view.job.Node.Placement)
	for i := range counts {
		if counts[i] == 0 {
			counts[i] = own
		}
	}
	return counts, err
}

// countOnAnyHost takes the hosts to be alike, and so asks only one, and none if this host is among them.
func (c partCounter) countOnAnyHost(part spec.Part) (int, error) {
	sample := c.view.job.Hosts[:1]
	if c.view.isListed(c.view.isThisHost) && !c.view.job.Cluster.NoFork {
		sample = c.view.onlyThisHost()
	}
	counts, err := c.count(sample, part)
	return counts[0], err
}

// slotPart returns what Open MPI gives a host a slot for each of.
func (c partCounter) slotPart() spec.Part {
	switch {
	case c.namedSlotPart != "":
		return c.namedSlotPart
	case c.request.CountsHardwareThreads():
		return spec.Thread
	}
	return spec.Core
}

// defaultSlots returns the slots that Open MPI gives to hosts for which none are given.
func (c partCounter) defaultSlots(hosts []spec.Host) ([]int, error) {
	counts, err := c.count(hosts, c.slotPart())
	for i := range counts {
		counts[i] = max(1, counts[i]/c.request.Width())
	}
	return counts, err
}
