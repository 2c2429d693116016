package node

import "github.com/muster/muster/internal/place"

// seats returns a seat for each of g.Ranks.
func (n *Node) seats(g *group) ([]place.Seat, error) {
	return make([]place.Seat, len(g.Ranks)), nil
}
