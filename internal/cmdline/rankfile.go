package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/hostlist"
	"github.com/muster/muster/internal/mapping"
	"github.com/muster/muster/internal/spec"
)

// finishRankFile turns a rank file into a host list with an entry for each rank, whose hosts each have a placement of their own.
func (p *parser) finishRankFile() error {
	name, job := p.hosts.rankFile, &p.Job
	if name == "" {
		return nil
	}
	if p.everyone.perHost > 0 || p.hosts.rankMap != nil || job.Cliques > 1 {
		return errors.New("a rank file says where each rank runs, so it does not go with -ppn, ppr, -rankmap or -cliques")
	}
	lines, err := mapping.ReadRankFile(name)
	if err != nil {
		return err
	}
	if last := &job.Apps[len(job.Apps)-1]; last.Ranks == 0 {
		last.Ranks = max(1, len(lines)-spec.Size(job.Apps))
	}
	hosts := newRankHosts(p.view, p.hosts.unlisted, p.request.CountsHardwareThreads())
	var entries []spec.Host
	for i := range job.Apps {
		app := &job.Apps[i]
		if app.Ranks == 0 {
			return errors.New("with a rank file, each program but the last needs -n")
		}
		app.Hosts, p.scopes[i].perHost = nil, 0
		for range app.Ranks {
			line, isListed := lines[len(entries)]
			if !isListed {
				return fmt.Errorf("%s: no line places rank %d", name, len(entries))
			}
			host, err := hosts.find(line.Host)
			if err != nil {
				return fmt.Errorf("%s: %w", line.At, err)
			}
			host.Placement.LogicalLists = append(host.Placement.LogicalLists, line.Slots)
			entries = append(entries, host)
		}
	}
	job.Hosts, job.Dealing, p.hosts.unlisted = entries, spec.Dealing{}, false
	return nil
}

// rankHosts finds the entry for each host that a rank file names. All names of one node give the same.
type rankHosts struct {
	view          hostView
	countsThreads bool
	listed        []spec.Host // the nodes of the job's and the programs' lists, if the user or a scheduler has given any
	byText        map[string]spec.Host
	byNode        map[string]spec.Host
}

func newRankHosts(view hostView, isUnlisted, countsThreads bool) rankHosts {
	h := rankHosts{view: view, countsThreads: countsThreads, byText: map[string]spec.Host{}, byNode: map[string]spec.Host{}}
	for list := range view.lists {
		if list != &view.job.Hosts || !isUnlisted {
			h.listed = append(h.listed, *list...)
		}
	}
	if h.listed != nil {
		h.listed = view.nodesOf(h.listed)
	}
	for _, node := range h.listed {
		h.add(node)
	}
	return h
}

func (h rankHosts) add(node spec.Host) {
	all := h.view.job.Node.Placement
	node.Slots, node.Placement = 1, &spec.Placement{
		CPUSet: all.CPUSet, CountsThreads: h.countsThreads,
		GPUs: all.GPUs, Torch: all.Torch, Threads: all.Threads, ReportBindings: all.ReportBindings,
	}
	h.byNode[strings.ToLower(node.Name)] = node
}

func (h rankHosts) find(text string) (spec.Host, error) {
	if host, isKnown := h.byText[text]; isKnown {
		return host, nil
	}
	node, err := h.nodeNamed(text)
	if err != nil {
		return node, err
	}
	key := strings.ToLower(node.Name)
	if _, isKnown := h.byNode[key]; !isKnown {
		if h.listed != nil {
			return node, fmt.Errorf("%s is not among the job's hosts", node.Name)
		}
		h.add(node)
	}
	h.byText[text] = h.byNode[key]
	return h.byNode[key], nil
}

func (h rankHosts) nodeNamed(text string) (spec.Host, error) {
	if digits, isRelative := strings.CutPrefix(strings.ToLower(text), "+n"); isRelative {
		nodes := slices.Concat(h.listed, h.view.onlyThisHost())[:max(1, len(h.listed))]
		index, err := strconv.Atoi(digits)
		if err != nil || index < 0 || index >= len(nodes) {
			return spec.Host{}, fmt.Errorf("there is no host %s; the job's last is +n%d", brief(text), len(nodes)-1)
		}
		return nodes[index], nil
	}
	named, err := hostlist.Parse(text)
	if err != nil {
		return spec.Host{}, err
	}
	if len(named) > 1 || named[0].Slots > 1 || named[0].Server != "" {
		return spec.Host{}, fmt.Errorf("%s is not the name of one host", brief(text))
	}
	return h.view.nodesOf(named)[0], nil
}
