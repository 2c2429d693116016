package node

import (
	"os"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/program"
)

// seats returns a seat for each of g.Ranks.
func (n *Node) seats(g *group) ([]place.Seat, error) {
	seats, err := place.Seats(n.System, n.options.Placement, g.Launch, os.Environ())
	if err != nil {
		return nil, &program.Refusal{Status: msg.StatusUsage, Text: err.Error()}
	}
	return seats, nil
}
