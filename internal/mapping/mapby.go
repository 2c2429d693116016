package mapping

import (
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/spec"
)

// A Kind is how a mapping chooses hosts.
type Kind uint8

// These are the kinds.
const (
	BySlot Kind = iota
	ByNode
	BySequence // Each line of a host file is one rank.
	ByRankFile
)

// A Mapping is the value of -map-by.
type Mapping struct {
	Kind    Kind
	File    string // of a sequence or of ranks
	PerPart int    // is the N of ppr:N:PART, or 0

	SkipsOwnHost    bool
	KeepsToSlots    bool // More ranks than slots are an error.
	ShowsAllocation bool

	span          spec.Span
	cpusPerRank   int
	countsThreads *bool
	cores         []int // of pe-list, in its order
	isOrdered     bool
	isBalanced    bool // over all hosts
	showsMap      bool
}

// Part returns the PART of ppr:N:PART, or "" if that is the whole host.
func (m Mapping) Part() spec.Part {
	if m.span.Part == spec.Machine {
		return ""
	}
	return m.span.Part
}

// MapBy reads slot, node, seq, rankfile, pe-list=LIST or PART[:N], perhaps after ppr:N, and then Open MPI's modifiers.
func (r *Request) MapBy(value string) (err error) {
	if !strings.HasPrefix(value, ":") { // Modifiers alone go with an earlier mapping, such as that of --npersocket.
		r.Mapping = Mapping{}
	}
	m := &r.Mapping
	name, rest, _ := strings.Cut(value, ":")
	name, words := strings.ToLower(name), mapModifiers(rest)
	if strings.Contains(name, "=") { // The part is left out.
		name, words = "", mapModifiers(value)
	}
	if name == "ppr" {
		if len(words) < 2 {
			return errors.New("not of the form ppr:N:PART")
		}
		m.PerPart, err = number(words[0], spec.MaxRanks)
		if err != nil {
			return fmt.Errorf("%s is %w", words[0], err)
		}
		name, words = strings.ToLower(words[1]), words[2:]
	}
	switch InFull(name, "slot node seq rankfile") {
	case "", "slot":
	case "node", "n":
		if m.PerPart == 0 {
			m.Kind = ByNode
		}
	case "seq":
		m.Kind = BySequence
	case "rankfile":
		m.Kind = ByRankFile
	default:
		m.span, words, err = span(name, words, "slot, node, ppr:N:PART, pe-list=LIST, seq, rankfile")
		if err != nil {
			return err
		}
	}
	for _, word := range words {
		if err := m.modify(word); err != nil {
			return err
		}
	}
	return m.check()
}

// mapModifiers cuts at colons, and at the commas that Open MPI 4 has for them, but not within a list or a file's name.
func mapModifiers(text string) (words []string) {
	for word := range strings.SplitSeq(text, ":") {
		if name, _, _ := strings.Cut(strings.ToLower(word), "="); name == "pe-list" || name == "file" {
			words = append(words, word)
		} else {
			words = append(words, modifiers(word)...)
		}
	}
	return words
}

func (m *Mapping) modify(word string) (err error) {
	const known = "pe pe-list file hwtcpus corecpus oversubscribe nooversubscribe nolocal span ordered inherit noinherit display displayalloc displaydevel"
	name, value, _ := strings.Cut(word, "=")
	switch name = InFull(name, known); name {
	case "pe":
		m.cpusPerRank, err = number(value, spec.MaxCPUs)
		if err != nil {
			return fmt.Errorf("PE is %w", err)
		}
	case "pe-list":
		m.cores, err = inOrder(value)
	case "file":
		m.File = value
	case "hwtcpus", "corecpus":
		m.countsThreads = new(name == "hwtcpus")
	case "oversubscribe", "nooversubscribe":
		m.KeepsToSlots = name == "nooversubscribe"
	case "nolocal":
		m.SkipsOwnHost = true
	case "span":
		m.isBalanced = true
	case "ordered":
		m.isOrdered = true
	case "display", "displaydevel":
		m.showsMap = true
	case "displayalloc":
		m.ShowsAllocation = true
	case "inherit", "noinherit": // A spawn is placed like its job, unless its own keys say otherwise.
	default:
		return fmt.Errorf("unknown modifier %s", word)
	}
	return err
}

func (m *Mapping) check() error {
	switch {
	case m.PerPart > 0 && m.span.Count > 1:
		return errors.New("ppr takes one part at a time")
	case m.Kind == ByRankFile && m.File == "":
		return errors.New("rankfile needs :FILE=NAME")
	case m.File != "" && m.Kind != ByRankFile && m.Kind != BySequence:
		return errors.New("FILE= is only for seq and rankfile")
	}
	return nil
}

// A ranking is the value of -rank-by.
type ranking struct {
	isGiven    bool
	isByNode   bool
	part       spec.Part // that the ranks of a host go round
	fills      bool
	spansHosts bool
}

// RankBy reads slot, node, fill, span, or Open MPI 4's PART[:span|:fill].
func (r *Request) RankBy(value string) error {
	r.ranking = ranking{isGiven: true}
	k := &r.ranking
	for i, word := range modifiers(value) {
		switch word = InFull(word, "slot node fill span"); word {
		case "slot":
		case "node":
			k.isByNode = true
		case "fill":
			k.part, k.fills = "", true
		case "span":
			k.spansHosts = true
		default:
			k.part = partNamed(word)
			if k.part == "" || i > 0 {
				return errors.New("not slot, node, fill, span, " + partNames)
			}
		}
	}
	return nil
}
