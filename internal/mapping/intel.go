package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/spec"
)

// IntelVariables are those by which Intel's launcher is told to pin, with spaces between.
const IntelVariables = "I_MPI_PIN I_MPI_PIN_DOMAIN I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS I_MPI_PIN_ORDER I_MPI_PIN_CELL I_MPI_PIN_PROCESSOR_EXCLUDE_LIST"

const listAdvice = "not supported; list each rank's CPUs with -bind-to user:0+1,2+3"

// PinAsIntel binds as Intel's launcher would in that environment. If none of [IntelVariables] is set, it does nothing.
func (r *Request) PinAsIntel(env spec.Env) error {
	name, value := env.First(IntelVariables)
	if value == "" {
		return nil
	}
	r.binding = binding{given: name + "=" + value, isCounted: true}
	if _, pin := env.First("I_MPI_PIN"); slices.Contains([]string{"0", "no", "off", "disable"}, strings.ToLower(pin)) {
		return nil
	}
	p := pinning{env: env, how: spec.Placement{Bind: spec.Span{Part: spec.Core, Count: spec.EvenShare}}}
	steps := []struct {
		names string
		read  func(value string) error
	}{
		{"I_MPI_PIN_CELL", p.readCell}, {"I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", p.readExcluded},
		{"I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS", p.readList}, {"I_MPI_PIN_DOMAIN", p.readDomain}, {"I_MPI_PIN_ORDER", p.readOrder},
	}
	for _, step := range steps {
		if name, value := env.First(step.names); value != "" {
			if err := step.read(strings.ToLower(strings.TrimSpace(value))); err != nil {
				return fmt.Errorf("%s=%.200s: %w", name, value, err)
			}
		}
	}
	r.binding.how = p.ordered()
	return nil
}

// bindAsIntel reads Intel's -binding, whose keys stand for its variables.
func (r *Request) bindAsIntel(value string) error {
	var env spec.Env
	for item := range strings.SplitSeq(value, ";") {
		key, setting, _ := strings.Cut(strings.TrimSpace(item), "=")
		switch key = strings.ToUpper(key); {
		case key == "PIN":
			env = append(env, "I_MPI_PIN="+setting)
		case key == "CELL", key == "DOMAIN", key == "ORDER":
			env = append(env, "I_MPI_PIN_"+key+"="+setting)
		case key == "MAP" && strings.HasPrefix(setting, "["):
			env = append(env, "I_MPI_PIN_DOMAIN="+setting)
		case key == "MAP" && strings.ContainsAny(setting, "0123456789"):
			env = append(env, "I_MPI_PIN_PROCESSOR_LIST="+setting)
		case key == "MAP":
			env = append(env, "I_MPI_PIN_PROCESSOR_LIST=:map="+setting)
		default:
			return fmt.Errorf("%.80s is not pin=, cell=, domain=, order= or map=", item)
		}
	}
	return r.PinAsIntel(env)
}

// A pinning is Intel's variables, as far as they have been read. A later one overrides an earlier.
type pinning struct {
	env   spec.Env
	how   spec.Placement
	cell  spec.Part // what a size counts, if that is given
	order string
}

func (p *pinning) readCell(value string) error {
	p.cell = map[string]spec.Part{"unit": spec.Thread, "core": spec.Core}[value]
	if p.cell == "" {
		return errors.New("not unit or core")
	}
	return nil
}

func (p *pinning) readExcluded(value string) (err error) {
	p.how.Excluded, err = spec.ParseCPUs(value)
	return err
}

func (p *pinning) readList(value string) error {
	if _, domain := p.env.First("I_MPI_PIN_DOMAIN"); domain != "" { // Intel's launcher then passes over the list.
		return nil
	}
	if strings.ContainsAny(value[:1], "0123456789") {
		cpus, err := inOrder(value)
		p.how.Bind, p.how.CPULists = spec.Span{}, slices.Collect(slices.Chunk(cpus, 1))
		return err
	}
	set, rule, _ := strings.Cut(value, ":")
	part := map[string]spec.Part{"all": spec.Thread, "allcores": spec.Core, "allsocks": spec.Socket, "": cmp.Or(p.cell, spec.Core)}[set]
	order, isMap := strings.CutPrefix(rule, "map=")
	if part == "" || (rule != "" && !isMap) {
		return errors.New(listAdvice)
	}
	p.how.Bind = spec.Span{Part: part, Count: 1}
	return p.readOrder(cmp.Or(order, "bunch"))
}

func (p *pinning) readDomain(value string) (err error) {
	if masks, isMasks := strings.CutPrefix(value, "["); isMasks {
		p.how.Bind = spec.Span{}
		p.how.CPULists, err = eachRanks(strings.TrimSuffix(masks, "]"), ",", parseMask)
		return err
	}
	shapes := map[string]spec.Part{
		"core": spec.Core, "socket": spec.Socket, "sock": spec.Socket, "numa": spec.NUMA, "node": spec.Machine,
		"cache1": spec.Cache(1, false), "cache2": spec.Cache(2, false), "cache3": spec.Cache(3, false), "cache": spec.Cache(3, false),
	}
	if part := shapes[value]; part != "" {
		p.how.Bind = spec.Span{Part: part, Count: 1}
		return nil
	}
	size, layout, _ := strings.Cut(value, ":")
	if size == "omp" {
		_, threads := p.env.First("OMP_NUM_THREADS")
		outermost, _, _ := strings.Cut(threads, ",")
		size = cmp.Or(outermost, "auto")
	}
	if size != "auto" {
		count, err := number(size, spec.MaxCPUs)
		if err != nil {
			return errors.New("not omp, auto, a number of CPUs, core, socket, numa, node, a cache or [MASK,...]")
		}
		p.how.Bind = spec.Span{Part: cmp.Or(p.cell, spec.Thread), Count: count}
	}
	switch {
	case layout == "platform" && size != "auto":
		p.how.Bind, p.how.RoundRobin = spec.Span{}, p.how.Bind.Count
	case layout != "" && layout != "compact":
		return errors.New(listAdvice)
	}
	return nil
}

func (p *pinning) readOrder(value string) error {
	p.order = value
	if !slices.Contains([]string{"bunch", "spread", "scatter", "compact", "range"}, value) {
		return errors.New("not bunch, spread, scatter, compact or range")
	}
	return nil
}

// ordered gives each socket a run of ranks by default. scatter has neighbours alternate between them.
func (p *pinning) ordered() spec.Placement {
	how := p.how
	switch {
	case how.Bind == spec.Span{}, p.order == "compact", p.order == "range":
	case p.order == "scatter":
		how.Balanced = true
	case how.Bind.Part == spec.Socket || how.Bind.Part == spec.NUMA:
		how.Map, how.RankFills = how.Bind, true
	default:
		how.Balanced, how.RankFills = true, true
	}
	return how
}
