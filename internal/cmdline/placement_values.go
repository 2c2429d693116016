package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

const (
	partNames    = "hwthread, core, l1cache to l5cache, numa, socket or machine"
	maxCPULists  = 1 << 16
	lastCache    = 5
	lastICache   = 3
	deviceAdvice = "binding near a device is not supported; use numa, or list the CPUs with -bind-to user:LIST"
)

// bindTo reads none, rr, user:LIST or PART[:N], and then Open MPI's modifiers.
func (p *parser) bindTo(value string) (err error) {
	how := &p.Job.Node.Placement
	how.Bind, how.RoundRobin, how.CPULists = spec.Span{}, false, nil
	p.placement.bindTo = value
	name, rest, _ := strings.Cut(strings.ToLower(value), ":")
	words := modifiers(rest)
	switch name {
	case "none":
	case "rr":
		how.RoundRobin = true
	case "user":
		how.CPULists, err = cpuLists(rest)
		return err
	default:
		given := len(words)
		how.Bind, words, err = span(name, words, "none, rr, user:LIST")
		if err != nil {
			return err
		}
		p.placement.bindCounted = len(words) < given
	}
	for _, word := range words {
		if word != "overload-allowed" && word != "no-overload" && word != "if-supported" {
			return fmt.Errorf("unknown modifier %s", word)
		}
	}
	return nil
}

// mapBy reads slot, node or PART[:N], each perhaps after ppr:N, and then Open MPI's modifiers.
func (p *parser) mapBy(value string) (err error) {
	how := &p.Job.Node.Placement
	how.Map, how.MapFill, p.placement.cpusPerRank = spec.Span{}, 0, 0
	name, rest, _ := strings.Cut(strings.ToLower(value), ":")
	words := modifiers(rest)
	if name == "ppr" {
		if len(words) < 2 {
			return errors.New("not of the form ppr:N:PART")
		}
		how.MapFill, err = number(words[0], spec.MaxRanks)
		if err != nil {
			return fmt.Errorf("%s is %w", words[0], err)
		}
		name, words = words[1], words[2:]
	}
	p.Job.ByNode = name == "node" && how.MapFill == 0
	if name != "" && name != "slot" && name != "node" {
		how.Map, words, err = span(name, words, "slot, node, ppr:N:PART")
		if err != nil {
			return err
		}
	}
	if how.MapFill > 0 && how.Map.Count > 1 {
		return errors.New("ppr takes one part at a time")
	}
	for _, word := range words {
		if err := p.mapModifier(word); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) mapModifier(word string) (err error) {
	switch name, count, _ := strings.Cut(word, "="); name {
	case "pe":
		p.placement.cpusPerRank, err = number(count, spec.MaxCPUs)
		if err != nil {
			return fmt.Errorf("PE is %w", err)
		}
	case "hwtcpus", "corecpus":
		p.placement.countThreads = name == "hwtcpus"
	case "oversubscribe", "nooversubscribe", "span": // Muster never limits ranks by slots.
	case "pe-list":
		return errors.New("PE-LIST is not supported; use -cpu-set")
	default:
		return fmt.Errorf("unknown modifier %s", word)
	}
	return nil
}

func modifiers(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ':' || r == ',' })
}

// span reads the name of a part, and its count if that is the first of the words. It returns the other words.
func span(name string, words []string, otherChoices string) (s spec.Span, rest []string, err error) {
	s = spec.Span{Part: partNamed(name), Count: 1}
	isDevice := func(kind string) bool { return strings.HasPrefix(name, kind) }
	switch {
	case s.Part == "" && slices.ContainsFunc([]string{"pci", "gpu", "ib", "en", "eth", "hfi", "hsn"}, isDevice):
		return s, nil, errors.New(deviceAdvice)
	case s.Part == "":
		return s, nil, fmt.Errorf("not %s, %s", otherChoices, partNames)
	case len(words) > 0 && strings.ContainsAny(words[0][:1], "-0123456789"):
		s.Count, err = number(words[0], spec.MaxCPUs)
		if err != nil {
			return s, nil, fmt.Errorf("%s is %w", words[0], err)
		}
		words = words[1:]
	}
	return s, words, nil
}

// partNamed returns the part that Hydra or Open MPI calls by that name, or "".
func partNamed(name string) spec.Part {
	switch part := spec.Part(name); part {
	case spec.Thread, spec.Core, spec.NUMA, spec.Socket, spec.Machine:
		return part
	case "package":
		return spec.Socket
	case "numanode":
		return spec.NUMA
	case "board":
		return spec.Machine
	}
	asData := strings.NewReplacer("dcache", "cache", "ucache", "cache").Replace(name)
	for level := 1; level <= lastCache; level++ {
		if data := spec.Cache(level, false); asData == string(data) {
			return data
		} else if code := spec.Cache(level, true); name == string(code) && level <= lastICache {
			return code
		}
	}
	return ""
}

// cpuLists reads Hydra's 0+2,4-7x2: commas between ranks, a plus between one rank's CPUs, and xN for N ranks alike.
func cpuLists(text string) ([][]int, error) {
	var lists [][]int
	for entry := range strings.SplitSeq(text, ",") {
		list, times, repeats := strings.Cut(entry, "x")
		cpus, err := spec.ParseCPUs(strings.ReplaceAll(list, "+", ","))
		if err != nil {
			return nil, err
		}
		count := 1
		if repeats {
			count, err = number(times, maxCPULists)
			if err != nil {
				return nil, fmt.Errorf("the count in %s is %w", entry, err)
			}
		}
		lists = append(lists, slices.Repeat([][]int{cpus}, count)...)
		if len(lists) > maxCPULists {
			return nil, fmt.Errorf("more entries than the limit of %d", maxCPULists)
		}
	}
	return lists, nil
}
