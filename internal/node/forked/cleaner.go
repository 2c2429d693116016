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

func (c *cleaner) remove(pattern string, now bool) {
	if k := c.children.keeper; k != nil {
		k.Remove(pattern, now)
	}
}
