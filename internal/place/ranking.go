package place

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/spec"
)

// ranked returns a binding that gives the same CPUs to these turns, in the order of -rank-by.
func ranked(machine Machine, how spec.Placement, cpusFor binding, turns []int) (binding, error) {
	if !how.Binds() || (how.RankBy == "" && (!how.RankFills || how.Map.Part == "")) {
		return cpusFor, nil
	}
	cpus, err := usableCPUs(machine, how)
	if err != nil {
		return nil, err
	}
	part := cmp.Or(how.RankBy, how.Map.Part)
	parts := divide(inStructuralOrder(machine, cpus), machine.Parts(part, cpus))
	if err := parts.checkRoom(spec.Span{Part: part, Count: 1}); err != nil {
		return nil, err
	}
	order := slices.Clone(turns)
	if how.RankBy == "" {
		slices.SortStableFunc(order, func(a, b int) int { return parts.indexOf[cpusFor(a)[0]] - parts.indexOf[cpusFor(b)[0]] })
	} else {
		order = goingRound(parts, cpusFor, turns)
	}
	replacement := map[int]int{}
	for i, turn := range turns {
		replacement[turn] = order[i]
	}
	return func(turn int) []int {
		if other, isReplaced := replacement[turn]; isReplaced {
			turn = other
		}
		return cpusFor(turn)
	}, nil
}

// goingRound takes from each part in turn the first that has a CPU there, and has not been taken yet.
func goingRound(parts division, cpusFor binding, turns []int) (order []int) {
	waiting := make([][]int, len(parts.cpus))
	for _, turn := range turns {
		for _, cpu := range cpusFor(turn) {
			if queue := &waiting[parts.indexOf[cpu]]; len(*queue) == 0 || (*queue)[len(*queue)-1] != turn {
				*queue = append(*queue, turn)
			}
		}
	}
	isTaken := map[int]bool{}
	for len(order) < len(turns) {
		for part, queue := range waiting {
			for len(queue) > 0 && isTaken[queue[0]] {
				queue = queue[1:]
			}
			if len(queue) > 0 {
				isTaken[queue[0]] = true
				order = append(order, queue[0])
			}
			waiting[part] = queue
		}
	}
	return order
}
