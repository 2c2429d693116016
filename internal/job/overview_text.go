package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/msg"
)

// describeWait says in a line who waits for whom, and where the first of those is.
func describeWait(g *group, b BarrierOverview) string {
	verb := " wait"
	if len(b.Waiting) == 1 {
		verb = " waits"
	}
	awaited, first := msg.NameRanks(0, b.Awaited), &g.ranks[b.Awaited[0]]
	switch {
	case first.share == nil:
	case len(b.Awaited) == 1:
		awaited += " (" + first.whereabouts() + ")"
	default:
		awaited += fmt.Sprintf(" (rank %d: %s)", first.number, first.whereabouts())
	}
	return msg.NameRanks(g.index, b.Waiting) + verb + " in a barrier for " + awaited
}

// WaitLines says who waits for whom.
func (o Overview) WaitLines() (lines []string) {
	const most = 8 // A group barrier may be open for every pair of ranks.
	for _, b := range o.Barriers[:min(most, len(o.Barriers))] {
		lines = append(lines, b.Text)
	}
	if len(o.Barriers) > most {
		lines = append(lines, "ranks wait in "+count(len(o.Barriers)-most, "more barrier"))
	}
	if len(o.SilentHosts) > 0 {
		lines = append(lines, fmt.Sprintf("no answer from %.300s", strings.Join(o.SilentHosts, ", ")))
	}
	return lines
}

// StackLines has a line for each stack, with the ranks that are in it. The commonest comes first, and notes on
// what the stacks lack come last.
func (o Overview) StackLines() []string {
	stacks := o.linesOfLikeRanks(func(r RankOverview) string {
		if r.NoStack != "" {
			return "no stack: " + r.NoStack
		}
		return strings.Join(r.Stack, " > ")
	})
	return append(stacks, o.linesOfLikeRanks(func(r RankOverview) string { return r.StackNote })...)
}

// linesOfLikeRanks has a line for each text that is not empty, with the ranks that have it.
func (o Overview) linesOfLikeRanks(textOf func(RankOverview) string) (lines []string) {
	type kind struct {
		group int
		text  string
	}
	var kinds []kind
	ranks := map[kind][]int{}
	for _, r := range o.Ranks {
		k := kind{r.Group, textOf(r)}
		if k.text == "" {
			continue
		}
		if ranks[k] == nil {
			kinds = append(kinds, k)
		}
		ranks[k] = append(ranks[k], r.Rank)
	}
	slices.SortStableFunc(kinds, func(a, b kind) int { return cmp.Or(a.group-b.group, len(ranks[b])-len(ranks[a])) })
	for _, k := range kinds {
		lines = append(lines, msg.NameRanks(k.group, ranks[k])+": "+k.text)
	}
	return lines
}
