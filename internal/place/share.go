package place

import "github.com/muster/muster/internal/spec"

// forRanks settles what a placement leaves to the number of ranks on a machine: [spec.EvenShare] and [spec.Placement.Balanced].
func forRanks(machine Machine, how spec.Placement, ranks int) (spec.Placement, error) {
	if how.Bind.Count != spec.EvenShare && !how.Balanced {
		return how, nil
	}
	cpus, err := usableCPUs(machine, how)
	if err != nil {
		return how, err
	}
	count := func(part spec.Part, among []int) int { return len(divide(among, machine.Parts(part, among)).cpus) }
	if how.Bind.Count == spec.EvenShare {
		if ranks > count(how.Bind.Part, cpus) {
			how.Bind.Part = spec.Thread
		}
		how.Bind.Count = max(1, count(how.Bind.Part, cpus)/max(1, ranks))
	}
	if !how.Balanced {
		return how, nil
	}
	sockets := divide(cpus, machine.Parts(spec.Socket, cpus)).cpus
	mostOnOne := (ranks + len(sockets) - 1) / len(sockets)
	for _, socket := range sockets {
		if mostOnOne*how.Bind.Count > count(how.Bind.Part, socket) {
			return how, nil
		}
	}
	how.Map = spec.Span{Part: spec.Socket, Count: 1}
	return how, nil
}
