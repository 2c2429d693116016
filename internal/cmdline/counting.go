package cmdline

import (
	"slices"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// countParts returns how many parts of a kind the job may use on each of some hosts. One that cannot be asked is taken to be
// like this host: if it is down, the job says so when it needs it.
func (p *parser) countParts(hosts []spec.Host, part spec.Part) ([]int, error) {
	counts := make([]int, len(hosts))
	var others []spec.Host
	var places []int
	for i, host := range hosts {
		if node := p.nodesOf([]spec.Host{host})[0]; !node.Local {
			others, places = append(others, node), append(places, i)
		}
	}
	switch {
	case len(others) == 0:
	case p.DryRun || p.outside.CountParts == nil:
		p.Warnings = append(p.Warnings, "a dry run asks no other host, and takes each to have as many of "+string(part)+" as this one")
	default:
		for i, count := range p.outside.CountParts(p.Job.Cluster, others, spec.Census{Part: part, Within: p.Job.Node.Placement}) {
			counts[places[i]] = count
		}
	}
	if !slices.Contains(counts, 0) {
		return counts, nil
	}
	own, err := place.CountParts(sys.This(), part, p.Job.Node.Placement)
	for i := range counts {
		if counts[i] == 0 {
			counts[i] = own
		}
	}
	return counts, err
}

// countPartsOfAnyHost takes the hosts to be alike, and so asks only one, and none if this host is among them.
func (p *parser) countPartsOfAnyHost(part spec.Part) (int, error) {
	sample := p.Job.Hosts[:1]
	if p.listsHost(p.isThisHost) && !p.Job.Cluster.NoFork {
		sample = p.onlyThisHost()
	}
	counts, err := p.countParts(sample, part)
	return counts[0], err
}

// slotPart returns what Open MPI gives a host a slot for each of.
func (p *parser) slotPart() spec.Part {
	switch {
	case p.hosts.slotPart != "":
		return p.hosts.slotPart
	case p.request.CountsHardwareThreads():
		return spec.Thread
	}
	return spec.Core
}

// defaultSlots returns the slots that Open MPI gives to hosts for which none are given.
func (p *parser) defaultSlots(hosts []spec.Host) ([]int, error) {
	counts, err := p.countParts(hosts, p.slotPart())
	for i := range counts {
		counts[i] = max(1, counts[i]/p.request.Width())
	}
	return counts, err
}
