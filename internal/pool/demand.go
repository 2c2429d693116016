package pool

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// A demand is a job or a spawn, and the request that it makes. The request's first parts are the job's open ones, in order.
// Each of the others is the ranks on one host that has been named.
type demand struct {
	directory directory
	what      spec.Job
	request   ledger.Request
}

func (d directory) demandOf(what spec.Job) (*demand, error) {
	what.Apps = slices.Clone(what.Apps)
	made := &demand{directory: d, what: what, request: ledger.Request{Width: place.Width(what.Node.Placement)}}
	made.request.WholeHosts = place.NeedsWholeHosts(what.Node.Placement)
	if gpus := what.Node.Placement.GPUs; gpus != nil {
		made.request.GPUs = *gpus
	}
	if what.Node.Singleton != nil { // Its one rank is running already.
		return made, nil
	}
	isOpen := map[int]bool{}
	for _, open := range what.OpenParts {
		part := ledger.Part{Hosts: d.candidates(what.Hosts), PerHost: open.PerHost}
		for _, app := range open.Apps {
			part.Ranks += what.Apps[app].Ranks
			isOpen[app] = true
		}
		if part.PerHost == 0 && cmp.Or(what.Apps[open.Apps[0]].Dealing, &what.Dealing).ByNode {
			part.PerHost = (part.Ranks + len(what.Hosts) - 1) / len(what.Hosts)
		}
		made.request.Parts = append(made.request.Parts, part)
	}
	named, err := made.respell(isOpen)
	if err != nil || named == nil {
		return made, err
	}
	return made, made.addNamed(named)
}

// respell returns the programs that are not open, and gives their hosts the pool's names.
func (d *demand) respell(isOpen map[int]bool) (named []spec.App, err error) {
	what := &d.what
	respelled := d.directory.respelled
	if what.Cluster.Launcher != d.directory.Cluster.Launcher { // Under -launcher fork, they only pose as hosts.
		respelled = func(list []spec.Host) ([]spec.Host, error) { return list, nil }
	}
	for i := range what.Apps {
		if app := &what.Apps[i]; !isOpen[i] {
			if app.Hosts, err = respelled(app.Hosts); err != nil {
				return nil, err
			}
			named = append(named, *app)
		}
	}
	if len(isOpen) == 0 {
		what.Hosts, err = respelled(what.Hosts)
	}
	return named, err
}

func (d *demand) addNamed(named []spec.App) error {
	alone := d.what
	alone.Apps = named
	plan := place.New(alone, d.directory.hostname)
	ranksOnNode, ranksAt := map[int]int{}, map[int]int{}
	for _, node := range plan.Deal(0, named) {
		ranksOnNode[node]++
	}
	for node, ranks := range ranksOnNode {
		at := d.directory.placeOf(plan.Hosts[node])
		if at < 0 {
			_, err := d.directory.find(d.directory.hostname)
			return err
		}
		ranksAt[at] += ranks
	}
	for _, at := range slices.Sorted(maps.Keys(ranksAt)) {
		d.request.Parts = append(d.request.Parts, ledger.Part{Ranks: ranksAt[at], Hosts: []int{d.directory.Offers[at].Number}})
	}
	return nil
}

// settle returns the job with the hosts that it has been granted. Those of its first open part become the job's own list.
func (d *demand) settle(grant ledger.Grant) spec.Job {
	what := d.what
	for i, open := range what.OpenParts {
		list := d.directory.listOf(grant.Parts[i])
		if i == 0 {
			what.Hosts, what.Slots, list = list, spec.Size(what.Apps), nil
		}
		for _, app := range open.Apps {
			what.Apps[app].Hosts = list
		}
	}
	what.OpenParts = nil
	return what
}
