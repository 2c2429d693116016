package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

// A binding is the value of -bind-to, or of what another launcher has for it.
type binding struct {
	given     string // as it was, or "" if none was
	how       spec.Placement
	isCounted bool // as in core:2
	isByDepth bool
	reports   bool

	needsCores        bool // from --cpu-list
	takesCoresInOrder bool
}

// BindTo reads none, rr, user:LIST, cpu-list or PART[:N], and then Open MPI's modifiers. It also takes Intel's KEY=VALUE;...
func (r *Request) BindTo(value string) (err error) {
	if strings.Contains(value, "=") {
		return r.bindAsIntel(value)
	}
	r.binding = binding{given: value}
	b := &r.binding
	name, rest, _ := strings.Cut(strings.ToLower(value), ":")
	words := modifiers(rest)
	switch name {
	case "none":
	case "rr":
		b.how.RoundRobin = 1
	case "user":
		b.how.CPULists, err = hydrasLists(rest)
		return err
	case "cpu-list", "cpulist":
		b.needsCores = true
	default:
		given := len(words)
		b.how.Bind, words, err = span(name, words, "none, rr, user:LIST, cpu-list")
		if err != nil {
			return err
		}
		b.isCounted = len(words) < given
	}
	for _, word := range words {
		switch InFull(word, "overload-allowed no-overload if-supported ordered report") {
		case "overload-allowed", "no-overload", "if-supported":
		case "ordered":
			b.takesCoresInOrder = true
		case "report":
			b.reports = true
		default:
			return fmt.Errorf("unknown modifier %s", word)
		}
	}
	return nil
}

// hydrasLists reads 0+2,4-7x2: commas between ranks, a plus between one rank's CPUs, and xN for N ranks alike.
func hydrasLists(text string) ([][]int, error) {
	var lists [][]int
	for entry := range strings.SplitSeq(text, ",") {
		list, times, repeats := strings.Cut(entry, "x")
		cpus, err := spec.ParseCPUs(strings.ReplaceAll(list, "+", ","))
		if err != nil {
			return nil, err
		}
		count := 1
		if repeats {
			count, err = number(times, maxLists)
			if err != nil {
				return nil, fmt.Errorf("the count in %s is %w", entry, err)
			}
		}
		lists = append(lists, slices.Repeat([][]int{cpus}, count)...)
		if len(lists) > maxLists {
			return nil, errTooManyLists
		}
	}
	return lists, nil
}

// CPUList reads the logical cores that the job is kept to.
func (r *Request) CPUList(value string) (err error) {
	r.cores, err = inOrder(value)
	return err
}

// CPUBind reads the --cpu-bind of HPE's launcher. Intel's takes the same lists, or a depth.
func (r *Request) CPUBind(value string) (err error) {
	r.binding = binding{given: value}
	b := &r.binding
	value, b.reports = strings.CutPrefix(strings.ToLower(value), "verbose,")
	name, lists, _ := strings.Cut(value, ":")
	switch name {
	case "none":
	case "verbose":
		r.binding = binding{reports: true}
	case "depth":
		b.isByDepth = true
	case "numa", "socket", "core":
		b.how.Bind = spec.Span{Part: spec.Part(name), Count: 1}
	case "thread":
		b.how.Bind = spec.Span{Part: spec.Thread, Count: 1}
	case "list":
		b.how.CPULists, err = eachRanks(lists, ":", spec.ParseCPUs)
	case "mask":
		b.how.CPULists, err = eachRanks(lists, ":", parseMask)
	default:
		b.how.RoundRobin, err = number(value, spec.MaxCPUs)
		if err != nil {
			return errors.New("not none, depth, thread, core, numa, socket, list:0-3:4-7, mask:0xf:0xf0 or a number of CPUs")
		}
	}
	return err
}
