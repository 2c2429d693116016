package cmdline

import (
	"slices"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// A hostView is a job's hosts as this host sees them. It goes by the job as that stands at each call.
type hostView struct {
	own string // is this host's name
	job *spec.Job
}

func (v hostView) onlyThisHost() []spec.Host { return []spec.Host{{Name: v.own, Slots: 1}} }

func (v hostView) isThisHost(host spec.Host) bool {
	return place.IsThisHost(host.Name, v.own, v.job.Cluster)
}

// lists yields the job's host list, and then the list of each program that has its own.
func (v hostView) lists(yield func(*[]spec.Host) bool) {
	if !yield(&v.job.Hosts) {
		return
	}
	for i := range v.job.Apps {
		if list := &v.job.Apps[i].Hosts; *list != nil && !yield(list) {
			return
		}
	}
}

// isListed reports whether a host in any of the lists matches.
func (v hostView) isListed(match func(spec.Host) bool) bool {
	for list := range v.lists {
		if slices.ContainsFunc(*list, match) {
			return true
		}
	}
	return false
}

// covers reports whether a list has all of some hosts, whichever name it gives this one.
func (v hostView) covers(list, hosts []spec.Host) bool {
	listed := map[string]bool{}
	for _, host := range list {
		listed[host.Name] = true
	}
	isListedHere := slices.ContainsFunc(list, v.isThisHost)
	for _, host := range hosts {
		if isListed := listed[host.Name] || (isListedHere && v.isThisHost(host)); !isListed {
			return false
		}
	}
	return true
}

// nodesOf returns a host for each node that a list makes.
func (v hostView) nodesOf(list []spec.Host) []spec.Host {
	return place.New(spec.Job{Hosts: list, Cluster: v.job.Cluster, Node: spec.Node{Placement: v.job.Node.Placement}}, v.own).Hosts
}

// withSlots gives each host of a list that many slots, however often it is listed. 0 leaves the list as it is.
func (v hostView) withSlots(list []spec.Host, slots int) []spec.Host {
	if slots == 0 {
		return list
	}
	nodes := v.nodesOf(list)
	for i := range nodes {
		nodes[i].Slots = slots
	}
	return nodes
}
