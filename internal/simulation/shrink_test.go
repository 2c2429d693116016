package simulation

import "slices"

// timingsPerTry is how many seeds a simpler scenario gets to break the rule with, since any change moves all its timing.
const timingsPerTry = 40

// shrink returns the run of a scenario that breaks the same rule, and that no single change makes simpler.
func shrink(failed *world) *world {
	for _, simpler := range failed.scenario.simplerOnes() {
		for range timingsPerTry {
			if w := run(simpler); w.broken == failed.broken {
				return shrink(w)
			}
			simpler.seed++
		}
	}
	return failed
}

func (s scenario) simplerOnes() (all []scenario) {
	add := func(isPossible bool, change func(*scenario)) {
		if isPossible {
			other := s
			other.slots, other.features, other.faults = slices.Clone(s.slots), slices.Clone(s.features), slices.Clone(s.faults)
			change(&other)
			other.ranks = min(other.ranks, other.allSlots())
			all = append(all, other)
		}
	}
	for i := range s.faults {
		add(true, func(o *scenario) { o.faults = slices.Delete(o.faults, i, i+1) })
	}
	for i := range s.features {
		add(true, func(o *scenario) { o.features = slices.Delete(o.features, i, i+1) })
	}
	add(len(s.slots) > 1, func(o *scenario) { o.slots = o.slots[:len(o.slots)-1] })
	add(s.ranks > 1, func(o *scenario) { o.ranks-- })
	add(s.fanout > 0, func(o *scenario) { o.fanout = 0 })
	add(s.restarts > 1, func(o *scenario) { o.restarts = 1 })
	add(s.rounds > 1, func(o *scenario) { o.rounds = 1 })
	for i, slots := range s.slots {
		add(slots > 1, func(o *scenario) { o.slots[i] = 1 })
	}
	for i, f := range s.faults { // A smaller job takes fewer steps.
		add(f.step > 0, func(o *scenario) { o.faults[i].step = f.step * 3 / 4 })
	}
	return all
}
