package cmdline

import (
	"strings"

	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

// Where Hydra and Open MPI read the same words differently, a program that links Open MPI gets Open MPI's meaning.

func isForOpenMPI(job *spec.Job, app spec.App) bool {
	return job.Node.PMIx == spec.Always || program.LinksOpenMPI(app.Whole())
}

// finishOpenMPIHosts gives the hosts of each choice the slots and the order that Open MPI's launcher would.
func (p *parser) finishOpenMPIHosts() error {
	if err := p.readAsOpenMPI(&p.Job.Hosts, p.everyone, p.Job.Apps[0]); err != nil {
		return err
	}
	for i, own := range p.scopes {
		if err := p.readAsOpenMPI(&p.Job.Apps[i].Hosts, own, p.Job.Apps[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) readAsOpenMPI(list *[]spec.Host, from scope, app spec.App) error {
	choice := from.hosts
	if p.isSequential() || p.hosts.rankFile != "" || (choice.file == nil && !choice.isByOpenMPIsWord()) {
		return nil
	}
	hasBare := len(choice.bare) > 0 && from.perHost == 0 && p.everyone.perHost == 0
	gathered := withRepeatsGathered(*list)
	if !hasBare && len(gathered) == len(*list) {
		return nil
	}
	if isForOpenMPI(&p.Job, app) {
		*list = gathered
	} else if p.hosts.slotPart == "" {
		return nil
	}
	if !hasBare {
		return nil
	}
	return p.fillBareHosts(*list, choice.bare)
}

// withRepeatsGathered moves the slots of a host that is listed again to where it is first listed.
func withRepeatsGathered(list []spec.Host) (gathered []spec.Host) {
	first := map[spec.Host]int{}
	for _, host := range list {
		slots := host.Slots
		host.Slots = 0
		if _, isRepeat := first[host]; !isRepeat {
			first[host] = len(gathered)
			gathered = append(gathered, host)
		}
		gathered[first[host]].Slots += slots
	}
	return gathered
}

// fillBareHosts gives each of those names what the allocation has granted there, or else its cores.
func (p *parser) fillBareHosts(list []spec.Host, bare map[string]bool) error {
	granted := map[string]int{}
	for _, host := range p.hosts.allocated {
		granted[strings.ToLower(host.Name)] += host.Slots
	}
	var unknown []spec.Host
	var places []int
	for i, host := range list {
		name := strings.ToLower(host.Name)
		if p.view.isThisHost(host) && granted[name] == 0 {
			name = strings.ToLower(p.Job.Cluster.Alias)
		}
		switch {
		case !bare[host.Name]:
		case granted[name] > 0:
			list[i].Slots = granted[name]
		default:
			unknown, places = append(unknown, host), append(places, i)
		}
	}
	counts, err := p.counter.defaultSlots(unknown)
	for i, count := range counts {
		list[places[i]].Slots = count
	}
	return err
}
