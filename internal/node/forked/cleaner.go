package forked

import (
	"slices"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/node"
)

// A cleaner is the [node.Cleaner] that leaves the work to the keeper, which outlives a node that is killed.
type cleaner struct {
	children *children
	patterns map[int][]string // by group
}

func (c *cleaner) RemoveAfterGroup(g *node.Group, patterns ...string) {
	for _, pattern := range patterns {
		if !slices.Contains(c.patterns[g.Group], pattern) {
			c.patterns[g.Group] = append(c.patterns[g.Group], pattern)
			c.remove(pattern, false)
		}
	}
}

func (c *cleaner) RemoveAfterJob(path string) { c.remove(keeper.Literal(path), false) }

// removeNow is for a group that is retired.
func (c *cleaner) removeNow(group int) {
	for _, pattern := range c.patterns[group] {
		c.remove(pattern, true)
	}
	delete(c.patterns, group)
}

// spareIfEndedWell is for a node that ends while other ranks of the group may still use those files. Its own have left none if
// they have all finalized.
func (c *cleaner) spareIfEndedWell(g *node.Group) {
	k := c.children.keeper
	if k == nil || slices.ContainsFunc(g.Members(), func(r *node.Rank) bool { return !r.HasEndedWell() }) {
		return
	}
	for _, pattern := range c.patterns[g.Group] {
		k.Spare(pattern)
	}
}

func (c *cleaner) remove(pattern string, now bool) {
	if k := c.children.keeper; k != nil {
		k.Remove(pattern, now)
	}
}
