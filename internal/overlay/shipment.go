package overlay

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// smallestRelayed is the size in bytes below which a fence's data costs mpiexec less than the messages about its relay would.
const smallestRelayed = 1 << 10

func isWorthRelaying(done msg.FenceDone) bool {
	size := len(done.Blobs)
	for _, pair := range done.Changes {
		if size >= smallestRelayed {
			break
		}
		size += len(pair.Key) + len(pair.Value)
	}
	return size >= smallestRelayed
}

// A contentsID tells one fence's data from another's by its address, since a job gives the same slices to all who need the same.
type contentsID struct {
	changes            *kvs.Pair
	blobs              *byte
	changeCount, bytes int
}

func contentsOf(done msg.FenceDone) contentsID {
	id := contentsID{changeCount: len(done.Changes), bytes: len(done.Blobs)}
	if id.changeCount > 0 {
		id.changes = &done.Changes[0]
	}
	if id.bytes > 0 {
		id.blobs = &done.Blobs[0]
	}
	return id
}

// A shipment is a parcel, and the agents that need it.
type shipment struct {
	parcel     Parcel
	size       int
	recipients map[AgentID]*member
}

func newShipment(parcel Parcel) *shipment {
	s := &shipment{parcel: parcel, size: len(parcel.Blobs), recipients: map[AgentID]*member{}}
	for _, pair := range parcel.Changes {
		s.size += len(pair.Key) + len(pair.Value)
	}
	return s
}

// plan returns a delivery for each recipient, as a heap. Those that only mpiexec can reach stand first, and may relay like any
// other. The rest go by their numbers, so that each fence uses the links of the last.
func (s *shipment) plan(width int) []*delivery {
	var direct, reachable []*delivery
	for _, agent := range slices.Sorted(maps.Keys(s.recipients)) {
		m := s.recipients[agent]
		if m.isCutOff || m.invitation == nil {
			direct = append(direct, &delivery{shipment: s, to: m})
		} else {
			reachable = append(reachable, &delivery{shipment: s, to: m})
		}
	}
	all, fromTop := slices.Concat(direct, reachable), max(width, len(direct))
	for place := fromTop; place < len(all); place++ {
		source := all[(place-fromTop)/width]
		all[place].from = source.to
		source.onward = append(source.onward, all[place])
	}
	return all
}
