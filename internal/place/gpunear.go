package place

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/spec"
)

// followsGPUs reports whether a placement says how much each rank gets, and leaves it to the GPUs to say where.
func followsGPUs(how spec.Placement) bool {
	if how.GPUs == nil || *how.GPUs == 0 || how.Bind == (spec.Span{}) || !slices.Contains([]spec.Part{"", spec.Thread, spec.Core}, how.RankBy) {
		return false
	}
	return how.MapFill <= 1 && slices.Contains([]spec.Part{"", spec.Thread, spec.Core, how.Bind.Part}, how.Map.Part)
}

// bindNearGPUs returns a binding that keeps ranks near their GPUs, or the plain one if no GPU is nearer to some of the
// job's CPUs than to others.
func bindNearGPUs(machine Machine, how spec.Placement, gpus gpuDeals, plain binding) (binding, error) {
	if !followsGPUs(how) {
		return plain, nil
	}
	cpus, err := usableCPUs(machine, how)
	if err != nil {
		return nil, err
	}
	if !gpus.favourSome(cpus) {
		return plain, nil
	}
	d, err := newDealer(machine, how, cpus)
	if err != nil {
		return nil, err
	}
	near := &nearDealer{gpus: gpus, parts: d.bound, each: how.Bind.Count, load: make([]int, len(d.bound.cpus))}
	near.dealMore = near.dealRound
	if slices.Contains([]spec.Part{spec.Cache(3, false), spec.Cache(4, false), spec.Cache(5, false), spec.NUMA, spec.Socket, spec.Machine}, how.Bind.Part) {
		near.dealMore = near.dealShared
	}
	return near.cpusFor, nil
}

// favourSome reports whether some GPU is near a part of the CPUs, but not all of them.
func (deals gpuDeals) favourSome(cpus []int) bool {
	for _, deal := range deals.byTurn {
		for _, m := range deal.masks {
			for _, near := range m.near {
				isNear := func(cpu int) bool {
					_, found := slices.BinarySearch(near, cpu)
					return found
				}
				if slices.ContainsFunc(cpus, isNear) && slices.ContainsFunc(cpus, func(cpu int) bool { return !isNear(cpu) }) {
					return true
				}
			}
		}
	}
	return false
}

// A nearDealer gives each rank parts of the machine that are near its GPUs. What a rank gets does not depend on how
// many ranks there are, so cliques and spawned ranks fit in with the others.
type nearDealer struct {
	gpus     gpuDeals
	parts    division
	each     int    // each is how many parts a rank gets.
	dealMore func() // dealMore adds to dealt.

	load  []int   // load counts the ranks in each part.
	dealt [][]int // dealt has the CPUs of each turn so far.
}

func (d *nearDealer) cpusFor(turn int) []int {
	for turn >= len(d.dealt) {
		d.dealMore()
	}
	return d.dealt[turn]
}

// dealShared is for parts that have room for many ranks, such as sockets. The next rank gets the emptiest near ones.
func (d *nearDealer) dealShared() {
	near, far := d.partsFor(len(d.dealt))
	byLoad := func(a, b int) int { return cmp.Compare(d.load[a], d.load[b]) }
	slices.SortStableFunc(near, byLoad)
	slices.SortStableFunc(far, byLoad)
	d.dealt = append(d.dealt, d.take(slices.Concat(near, far)[:d.each]))
}

// dealRound is for parts such as cores, of which a far one is better than half of a near one. It deals to as many ranks
// as the machine has room for. Those that find too few near parts choose last, so that they take none that another needs.
func (d *nearDealer) dealRound() {
	clear(d.load)
	isTaken := func(part int) bool { return d.load[part] > 0 }
	first := len(d.dealt)
	round := make([][]int, len(d.parts.cpus)/d.each)
	for i := range round {
		near, _ := d.partsFor(first + i)
		if free := slices.DeleteFunc(near, isTaken); len(free) >= d.each {
			round[i] = d.take(free[:d.each])
		}
	}
	for i := range round {
		if round[i] == nil {
			free := slices.DeleteFunc(slices.Concat(d.partsFor(first+i)), isTaken)
			round[i] = d.take(free[:d.each])
		}
	}
	d.dealt = append(d.dealt, round...)
}

// partsFor sorts the parts into those that have a CPU near a rank's GPUs, and the rest.
func (d *nearDealer) partsFor(turn int) (near, far []int) {
	isNear := make([]bool, len(d.parts.cpus))
	for _, cpu := range d.gpus.cpusNear(turn) {
		if part, isUsable := d.parts.indexOf[cpu]; isUsable {
			isNear[part] = true
		}
	}
	for part := range isNear {
		if isNear[part] {
			near = append(near, part)
		} else {
			far = append(far, part)
		}
	}
	return near, far
}

// take puts a rank in some parts, and returns their CPUs.
func (d *nearDealer) take(parts []int) (cpus []int) {
	for _, part := range parts {
		d.load[part]++
		cpus = append(cpus, d.parts.cpus[part]...)
	}
	slices.Sort(cpus)
	return slices.Clip(cpus)
}
