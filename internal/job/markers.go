package job

import (
	"slices"
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// markers lets a node see whether it shares the checkpoint folder with the host that its ranks have moved from. Each node
// of the first group leaves a file there, and a later one looks for the files of its ranks' earlier homes.
type markers struct {
	spec    *spec.Job
	plan    *place.Plan
	jobName string
	homes   map[int]int // for each first rank that has run, the index of the last node that it ran on
}

// prefix starts the files' names. It is "" for a job whose ranks cannot move.
func (m *markers) prefix() string {
	node := m.spec.Node
	if node.CheckpointDir == "" || m.spec.Recovery.MaxRestarts == 0 || node.RestartsRanks || len(m.plan.Hosts) == 1 {
		return ""
	}
	return "." + m.jobName + "."
}

// of returns the marker that a share's node leaves, and those of the nodes that its ranks have moved from.
func (m *markers) of(g *group, s *share, nodes *nodeTable) (own string, proofs []msg.Marker) {
	prefix := m.prefix()
	if prefix == "" || g.index > 0 {
		return "", nil
	}
	if m.homes == nil {
		m.homes = map[int]int{}
	}
	for _, number := range s.ranks {
		if home, hasRun := m.homes[number]; hasRun && home != s.node.index {
			proofs = append(proofs, msg.Marker{Name: prefix + strconv.Itoa(home), Host: nodes.all[home].host})
		}
	}
	return prefix + strconv.Itoa(s.node.index), slices.Compact(proofs)
}

// noteHome does nothing unless markers have been handed out.
func (m *markers) noteHome(r *rank) {
	if m.homes != nil && r.group.index == 0 {
		m.homes[r.number] = r.node().index
	}
}
