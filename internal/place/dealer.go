package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/spec"
)

// A division is the usable CPUs of a machine, grouped by one kind of part.
type division struct {
	cpus    [][]int     // cpus has the CPUs of each part.
	indexOf map[int]int // indexOf has the index of each CPU's part.
}

// divide orders the parts as their first CPUs are ordered. It leaves out CPUs with no label.
func divide(cpus []int, labels map[int]int) division {
	d, indexOfLabel := division{indexOf: map[int]int{}}, map[int]int{}
	for _, cpu := range cpus {
		label, has := labels[cpu]
		if !has {
			continue
		}
		index, seen := indexOfLabel[label]
		if !seen {
			index = len(d.cpus)
			indexOfLabel[label] = index
			d.cpus = append(d.cpus, nil)
		}
		d.cpus[index] = append(d.cpus[index], cpu)
		d.indexOf[cpu] = index
	}
	return d
}

func (d division) checkRoom(span spec.Span) error {
	switch {
	case len(d.cpus) == 0:
		return fmt.Errorf("cannot place ranks by %s: Linux shows none for this job's CPUs", span.Part)
	case len(d.cpus) < span.Count:
		return fmt.Errorf("cannot place ranks by %s:%d: this job may use only %d", span.Part, span.Count, len(d.cpus))
	}
	return nil
}

// A dealer sends ranks round the domains that they are mapped by, and within each domain round the parts that they are
// bound to. A domain is one span of -map-by, and is known by the index of its first part. On a whole machine with equal
// parts, the order is Hydra's.
type dealer struct {
	how           spec.Placement
	bound, mapped division
	choices       map[int][]int    // choices caches the results of choicesIn.
	dealt         map[[2]int][]int // dealt caches CPUs by domain and first choice, so that many ranks share a few slices.
}

func newDealer(machine Machine, how spec.Placement, cpus []int) (*dealer, error) {
	how.Map, how.MapFill = cmp.Or(how.Map, how.Bind), max(1, how.MapFill)
	labels := map[spec.Part]map[int]int{how.Bind.Part: machine.Parts(how.Bind.Part, cpus)}
	if how.Map.Part != how.Bind.Part {
		labels[how.Map.Part] = machine.Parts(how.Map.Part, cpus)
	}
	// Some cores of a hybrid processor have no last-level cache.
	cpus = slices.DeleteFunc(inStructuralOrder(machine, cpus), func(cpu int) bool {
		_, canBind := labels[how.Bind.Part][cpu]
		return !canBind
	})
	d := &dealer{
		how: how, bound: divide(cpus, labels[how.Bind.Part]), mapped: divide(cpus, labels[how.Map.Part]),
		choices: map[int][]int{}, dealt: map[[2]int][]int{},
	}
	return d, cmp.Or(d.bound.checkRoom(how.Bind), d.mapped.checkRoom(how.Map))
}

// inStructuralOrder returns a copy in which the CPUs of each part are together. Linux often numbers a core's threads far apart,
// and may alternate between sockets.
func inStructuralOrder(machine Machine, cpus []int) []int {
	var nesting []map[int]int
	for _, part := range []spec.Part{spec.Socket, spec.NUMA, spec.Cache(3, false), spec.Core} {
		nesting = append(nesting, machine.Parts(part, cpus))
	}
	return slices.SortedStableFunc(slices.Values(cpus), func(a, b int) int {
		for _, labels := range nesting {
			if order := cmp.Compare(labelOr(labels, a), labelOr(labels, b)); order != 0 {
				return order
			}
		}
		return 0
	})
}

// labelOr puts the CPUs that lack a part after those that have one.
func labelOr(labels map[int]int, cpu int) int {
	if label, has := labels[cpu]; has {
		return label
	}
	return spec.MaxCPUs
}

func (d *dealer) cpusFor(turn int) []int {
	parts, fill := len(d.mapped.cpus), d.how.MapFill
	domains := parts / gcd(parts, d.how.Map.Count) // After this many domains the first comes round again.
	domain := turn / fill % domains * d.how.Map.Count % parts
	earlier := turn/(fill*domains)*fill + turn%fill // This many ranks are in the domain already.
	choices := d.choicesIn(domain)
	first := earlier * d.how.Bind.Count % len(choices)
	key := [2]int{domain, first}
	if d.dealt[key] == nil {
		var cpus []int
		for i := range d.how.Bind.Count {
			cpus = append(cpus, d.bound.cpus[choices[(first+i)%len(choices)]]...)
		}
		slices.Sort(cpus)
		d.dealt[key] = slices.Clip(cpus)
	}
	return d.dealt[key]
}

// choicesIn returns the bound parts that a domain touches. If they are too few for one rank, it adds those that follow.
func (d *dealer) choicesIn(domain int) []int {
	if choices := d.choices[domain]; choices != nil {
		return choices
	}
	var choices []int
	chosen := map[int]bool{}
	choose := func(part int) {
		if !chosen[part] {
			choices = append(choices, part)
			chosen[part] = true
		}
	}
	for i := range d.how.Map.Count {
		for _, cpu := range d.mapped.cpus[(domain+i)%len(d.mapped.cpus)] {
			choose(d.bound.indexOf[cpu])
		}
	}
	for next := choices[0]; len(choices) < d.how.Bind.Count; next++ {
		choose(next % len(d.bound.cpus))
	}
	d.choices[domain] = choices
	return choices
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
