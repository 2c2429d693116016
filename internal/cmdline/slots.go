package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

// finishSlots applies -ppn and its like to the lists, and gives a program with no -n a rank for each slot.
func (p *parser) finishSlots() error {
	job := &p.Job
	job.Slots = listedSlots(job, p.hosts.unlisted)
	job.Hosts = p.view.withSlots(job.Hosts, p.everyone.perHost)
	if job.Slots > 0 { // -ppn may leave slots unused, or give a list more than it has.
		job.Slots = max(job.Slots, listedSlots(job, p.hosts.unlisted))
	}
	for i, own := range p.scopes {
		app := &job.Apps[i]
		if app.Hosts == nil && own.perHost > 0 {
			app.Hosts = job.Hosts
		}
		if own.perHost == 0 {
			own.perHost, own.unclear = p.everyone.perHost, p.everyone.unclear
		}
		list := job.Hosts
		if app.Hosts != nil {
			app.Hosts = p.view.withSlots(app.Hosts, own.perHost)
			list = app.Hosts
		}
		if own.unclear != nil && app.Ranks == 0 && len(p.view.nodesOf(list)) > 1 && !isForOpenMPI(&p.Job, *app) {
			return fmt.Errorf("%s is unclear on several hosts: use -n for the number of all ranks, or -ppn for those on each host", own.unclear)
		}
		if app.Ranks == 0 && p.hosts.unlisted && own.perHost == 0 && app.Hosts == nil && program.LinksOpenMPI(app.Whole()) {
			slots, err := p.counter.defaultSlots(list) // Its own launcher fills this host.
			if err != nil {
				return err
			}
			app.Ranks = slots[0]
		}
		if app.Ranks == 0 {
			app.Ranks = slotsOf(list)
		}
	}
	if p.hosts.universeIsSlots {
		job.Universe = min(slotsOf(job.Hosts), maxUniverse)
	}
	if job.Node.Singleton != nil {
		job.Apps[0].Hosts = p.view.onlyThisHost()
	}
	p.showSlots()
	if err := p.checkSlots(); err != nil {
		return err
	}
	return checkNodes(p.view, p.hosts.rankMap)
}

func (p *parser) showSlots() {
	if !p.hosts.showsSlots && !p.request.Mapping.ShowsAllocation {
		return
	}
	for _, node := range place.New(p.Job, p.view.own).Hosts {
		p.warn(fmt.Sprintf("host %s: slots=%d", node.Name, node.Slots))
	}
}

// checkSlots is for a user who has forbidden more ranks than slots.
func (p *parser) checkSlots() error {
	if !p.hosts.keepsToSlots && !p.request.Mapping.KeepsToSlots {
		return nil
	}
	slots := p.Job.Slots
	if slots == 0 {
		counts, err := p.counter.defaultSlots(p.view.onlyThisHost())
		if err != nil {
			return err
		}
		slots = counts[0]
	}
	if ranks := spec.Size(p.Job.Apps); ranks > slots {
		return fmt.Errorf("%d ranks are more than the %d slots, which NOOVERSUBSCRIBE forbids", ranks, slots)
	}
	return nil
}

// listedSlots returns the slots of all the hosts that the job and its programs list. The job's own list may be only a default.
func listedSlots(job *spec.Job, isUnlisted bool) int {
	lists := slices.Clone(job.Hosts)
	if isUnlisted {
		lists = nil
	}
	for _, app := range job.Apps {
		lists = append(lists, app.Hosts...)
	}
	return min(slotsOf(lists), maxUniverse)
}

func slotsOf(list []spec.Host) (slots int) {
	for _, host := range list {
		slots += host.Slots
	}
	return slots
}

// checkNodes takes the -rankmap, if there is one.
func checkNodes(view hostView, rankMap *setting) error {
	job := view.job
	if job.Cliques > 1 {
		whole := *job
		whole.Cliques = 1
		if nodes := place.New(whole, view.own).Hosts; len(nodes) > 1 || !nodes[0].Local {
			return errors.New("-cliques is for a job on this host alone")
		}
	}
	if rankMap != nil {
		var err error
		job.RankMap, err = parseRankMap(rankMap.given[0], max(job.Cliques, len(view.nodesOf(job.Hosts))))
		if err != nil {
			return fmt.Errorf("%s: %w", rankMap, err)
		}
	}
	return place.New(spec.Job{Hosts: job.Hosts, Cluster: job.Cluster}, view.own).CheckRoom(job.Apps)
}

// parseRankMap reads nodes and blocks, as in 1,1,(0,2,4). They may be wrapped as in PMI_process_mapping.
func parseRankMap(text string, nodes int) ([]int, error) {
	errForm := errors.New("not a list of hosts' numbers and (FIRST,HOSTS,RANKS)")
	text = strings.ReplaceAll(text, " ", "")
	if inner, isWrapped := strings.CutPrefix(text, "(vector,"); isWrapped {
		text = strings.TrimSuffix(inner, ")")
	}
	var rankMap []int
	for words := strings.Split(text, ","); len(words) > 0; {
		block := []string{words[0], "1", "1"}
		if len(words) >= 3 && strings.HasPrefix(words[0], "(") && strings.HasSuffix(words[2], ")") {
			block, words = []string{words[0][1:], words[1], strings.TrimSuffix(words[2], ")")}, words[2:]
		}
		words = words[1:]
		first, firstErr := strconv.ParseUint(block[0], 10, 31)
		count, countErr := number(block[1], spec.MaxHosts)
		each, eachErr := number(block[2], spec.MaxRanks)
		switch last := int(first) + count - 1; {
		case cmp.Or(firstErr, countErr, eachErr) != nil:
			return nil, errForm
		case last >= nodes:
			return nil, fmt.Errorf("there is no host %d; the list's last is %d", last, nodes-1)
		case len(rankMap)+count*each > spec.MaxRanks:
			return nil, fmt.Errorf("more ranks than the limit of %d", spec.MaxRanks)
		}
		for i := range count {
			rankMap = append(rankMap, slices.Repeat([]int{int(first) + i}, each)...)
		}
	}
	return rankMap, nil
}
