package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// An exitTable lists how each rank ended, with like ranks together. The zero value is empty.
type exitTable map[exitKind][]int

type exitKind struct {
	group int
	exit  exit
}

func (t *exitTable) add(proc msg.Proc, how exit) {
	if *t == nil {
		*t = exitTable{}
	}
	kind := exitKind{proc.Index, how}
	(*t)[kind] = append((*t)[kind], proc.Rank)
}

func (t *exitTable) lines() []string {
	for _, ranks := range *t {
		slices.Sort(ranks)
	}
	var lines []string
	for _, kind := range slices.SortedFunc(maps.Keys(*t), func(a, b exitKind) int {
		return cmp.Or(a.group-b.group, (*t)[a][0]-(*t)[b][0])
	}) {
		who := "rank "
		if len((*t)[kind]) > 1 {
			who = "ranks "
		}
		if who += spec.Ranges((*t)[kind]); kind.group > 0 {
			who += fmt.Sprintf(" of spawned group %d", kind.group)
		}
		line := fmt.Sprintf("%s: status %d", who, kind.exit.status())
		if kind.exit.signal != 0 {
			line += " (" + signalName(kind.exit.signal) + ")"
		}
		lines = append(lines, line)
	}
	return lines
}
