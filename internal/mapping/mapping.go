// Package mapping reads the words by which launchers are told where ranks go: those of Hydra, Open MPI, Intel MPI and HPE.
//
// A [Request] collects them from options, variables or a spawn's info keys, and [Request.Placement] and [Request.Dealing] say
// what they come to. Package place then acts on that. Only [ReadRankFile] does I/O.
package mapping

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/muster/muster/internal/spec"
)

// A Request is all that has been said of one job's or one spawn's placement. The zero value asks for nothing.
type Request struct {
	CPUSet        []int
	CPUsPerRank   int  // is --cpus-per-proc, which a PE=N of the mapping overrides
	CPUsPerTask   int  // is the scheduler's, for a binding to single CPUs that has no count of its own
	Depth         int  // is HPE's number of CPUs for each rank
	CountsThreads bool // Counts and logical numbers are of hardware threads, and not of cores.

	Mapping Mapping
	binding binding
	ranking ranking
	cores   []int // of --cpu-list, in its order
}

// SaysHowToBind reports whether anything in the request binds ranks, or says that they are not to be bound.
func (r Request) SaysHowToBind() bool {
	return r.binding.given != "" || r.Mapping.span != (spec.Span{}) || r.Mapping.cores != nil || r.Mapping.Kind == ByRankFile ||
		r.cores != nil || cmp.Or(r.Mapping.cpusPerRank, r.CPUsPerRank, r.Depth) > 0
}

// Placement returns others with all that concerns CPUs replaced.
func (r Request) Placement(others spec.Placement) (spec.Placement, error) {
	how := r.binding.how
	how.GPUs, how.Torch, how.Threads, how.ShowMap = others.GPUs, others.Torch, others.Threads, others.ShowMap || r.Mapping.showsMap
	how.ReportBindings = others.ReportBindings || r.binding.reports
	how.CPUSet, how.CountsThreads = r.CPUSet, r.CountsHardwareThreads()
	if r.Mapping.span != (spec.Span{}) {
		how.Map, how.MapFill = r.Mapping.span, r.Mapping.PerPart
	}
	if r.ranking.isGiven {
		how.RankBy, how.RankFills = r.ranking.part, r.ranking.fills
	} else if r.Mapping.isBalanced {
		how.RankFills = true
	}
	isListed, err := r.applyCores(&how)
	if err == nil && !isListed {
		err = r.applyCounts(&how)
	}
	if how.Map == (spec.Span{}) {
		how.MapFill = 0
	}
	if r.ranking.spansHosts {
		how.RankBy = cmp.Or(how.RankBy, how.Map.Part)
	}
	if how.Within == nil && how.LogicalLists == nil && r.Mapping.Kind != ByRankFile {
		how.CountsThreads = false // It has gone into Bind.
	}
	return how, err
}

// CountsHardwareThreads reports whether those are the CPUs that ranks are counted against, and not cores.
func (r Request) CountsHardwareThreads() bool {
	if r.Mapping.countsThreads != nil {
		return *r.Mapping.countsThreads
	}
	return r.CountsThreads
}

// Width returns how many CPUs each rank is to have, if that is given, and else 1.
func (r Request) Width() int { return cmp.Or(r.Mapping.cpusPerRank, r.CPUsPerRank, r.Depth, 1) }

// applyCores reports whether a list gives each rank its own core.
func (r Request) applyCores(how *spec.Placement) (isListed bool, err error) {
	cores := r.cores
	if r.Mapping.cores != nil {
		cores = r.Mapping.cores
	}
	isListed = r.binding.takesCoresInOrder || r.Mapping.isOrdered
	if cores == nil {
		if isListed || r.binding.needsCores {
			return false, errors.New("a binding to a list of CPUs needs --cpu-list or --map-by pe-list=")
		}
		return false, nil
	}
	how.Within = []spec.Logical{{Socket: spec.AnySocket, Numbers: cores}}
	if isListed {
		how.Bind, how.RoundRobin, how.CPULists = spec.Span{}, 0, nil
		for i := 0; i == 0 || i+r.Width() <= len(cores); i += r.Width() {
			how.LogicalLists = append(how.LogicalLists, []spec.Logical{{Socket: spec.AnySocket, Numbers: cores[i:min(i+r.Width(), len(cores))]}})
		}
	}
	return isListed, nil
}

func isOneCPU(span spec.Span) bool {
	return span.Count == 1 && (span.Part == spec.Core || span.Part == spec.Thread)
}

// applyCounts lets -map-by bind the ranks, as Open MPI's does, unless -bind-to forbids it.
func (r Request) applyCounts(how *spec.Placement) error {
	isGiven, width := r.binding.given != "" && !r.binding.needsCores, cmp.Or(r.Mapping.cpusPerRank, r.CPUsPerRank)
	isUncounted := (isOneCPU(how.Bind) && !r.binding.isCounted) || (!isGiven && isOneCPU(how.Map))
	if width == 0 && isUncounted {
		width = cmp.Or(r.Depth, r.CPUsPerTask)
	}
	switch {
	case r.binding.isByDepth || (!isGiven && width == 0 && r.Depth > 0 && how.Map == spec.Span{}):
		how.RoundRobin = r.Width()
	case isGiven && !how.Binds(): // The user has said -bind-to none.
	case width > 0:
		if how.Binds() && !isOneCPU(how.Bind) {
			return fmt.Errorf("-bind-to %s: PE=%d in -map-by binds to cores or hardware threads", r.binding.given, width)
		}
		part := spec.Core
		if how.CountsThreads || how.Map.Part == spec.Thread {
			part = spec.Thread
		}
		how.Bind = spec.Span{Part: cmp.Or(how.Bind.Part, part), Count: width}
		if isOneCPU(how.Map) && width > 1 { // A step of one CPU would make neighbouring ranks overlap.
			how.Map = spec.Span{}
		}
	case !isGiven:
		how.Bind = how.Map
	}
	return nil
}

// Dealing takes a function that counts a kind of part on a host. It is called only for a mapping or a ranking that spans hosts.
func (r Request) Dealing(countParts func(spec.Part) (int, error)) (how spec.Dealing, err error) {
	how.ByNode = r.Mapping.Kind == ByNode || r.Mapping.isBalanced
	if r.Mapping.isBalanced && r.Mapping.span.Part != "" {
		if how.PerTurn, err = countParts(r.Mapping.span.Part); err != nil {
			return how, err
		}
	}
	part := cmp.Or(r.ranking.part, r.Mapping.span.Part)
	switch {
	case r.ranking.isByNode || (r.ranking.spansHosts && part == ""):
		how.RanksInARow = 1
	case r.ranking.spansHosts:
		how.RanksInARow, err = countParts(part)
	case how.ByNode && (r.ranking.isGiven || r.Mapping.isBalanced):
		how.RanksInARow = spec.AllInARow
	}
	return how, err
}
