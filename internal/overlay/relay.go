package overlay

import (
	"github.com/hashicorp/go-hclog"
)

// maxEarlyParcels bounds what other agents can make this one keep ahead of mpiexec's word. mpiexec makes up for any that is dropped.
const maxEarlyParcels = 64

// A relay is an agent's part in the tree of a [dispatcher]. It puts each fence together from its notice and its parcel, and passes
// parcels on as it is told. It has no timer and makes no decision.
//
// Invariant: the agent's nodes get their messages in the order in which mpiexec has sent them.
type relay struct {
	links      *peerLinks
	log        hclog.Logger
	tellParent func(message any)
	deliver    func(to Address, message any)

	held     []addressed // The first is a notice whose parcel has not come.
	parcels  map[ParcelID]*Parcel
	onward   map[ParcelID][]Peer // for each parcel that has had its PassParcel, until it has come
	lastPass ParcelID
	notices  map[ParcelID]int // how many of those that are held name each parcel
}

func newRelay(peers Peers, log hclog.Logger, tellParent func(any), deliver func(Address, any)) *relay {
	r := &relay{
		log: log, tellParent: tellParent, deliver: deliver,
		parcels: map[ParcelID]*Parcel{}, onward: map[ParcelID][]Peer{}, notices: map[ParcelID]int{},
	}
	r.links = newPeerLinks(peers, log, tellParent, r.fromPeer)
	return r
}

// fromParent takes every message for this agent and its nodes.
func (r *relay) fromParent(to Address, message any) {
	switch message := message.(type) {
	case OpenRelay:
		r.links.listen()
	case PassParcel:
		r.lastPass, r.onward[message.Parcel] = message.Parcel, message.To
		r.passOn(message.Parcel)
	case Parcel:
		r.take(message, "mpiexec")
	case FenceNotice:
		r.log.Debug("awaiting a fence's data", "parcel", message.Parcel)
		r.notices[message.Parcel]++
		r.held = append(r.held, addressed{to, message})
		r.release()
	default:
		if len(r.held) > 0 {
			r.held = append(r.held, addressed{to, message})
		} else {
			r.deliver(to, message)
		}
	}
}

func (r *relay) fromPeer(parcel Parcel) {
	if isEarly := parcel.ID > r.lastPass; isEarly && len(r.parcels) >= maxEarlyParcels {
		return
	}
	r.tellParent(ParcelTaken{Parcel: parcel.ID})
	r.take(parcel, "a relay")
}

func (r *relay) take(parcel Parcel, source string) {
	if r.parcels[parcel.ID] != nil || !r.needs(parcel.ID) {
		return
	}
	r.log.Debug("a fence's data has come", "from", source, "parcel", parcel.ID)
	r.parcels[parcel.ID] = &parcel
	r.passOn(parcel.ID)
	r.release()
}

// needs reports whether a parcel has yet to be passed on, or to be given to a node.
func (r *relay) needs(id ParcelID) bool {
	_, isToPass := r.onward[id]
	return id > r.lastPass || isToPass || r.notices[id] > 0
}

func (r *relay) forgetIfUsed(id ParcelID) {
	if !r.needs(id) {
		delete(r.parcels, id)
	}
}

func (r *relay) passOn(id ParcelID) {
	parcel := r.parcels[id]
	if parcel == nil {
		return
	}
	for _, peer := range r.onward[id] {
		r.links.send(peer, *parcel)
	}
	delete(r.onward, id)
	r.forgetIfUsed(id)
}

// release delivers what is held, up to the first notice whose parcel has not come.
func (r *relay) release() {
	for len(r.held) > 0 {
		next := r.held[0]
		if notice, isNotice := next.message.(FenceNotice); isNotice {
			parcel := r.parcels[notice.Parcel]
			if parcel == nil {
				return
			}
			notice.Done.Changes, notice.Done.Blobs = parcel.Changes, parcel.Blobs
			next.message = notice.Done
			r.noticeUsed(notice.Parcel)
		}
		r.held[0], r.held = addressed{}, r.held[1:]
		r.deliver(next.to, next.message)
	}
}

func (r *relay) noticeUsed(id ParcelID) {
	r.notices[id]--
	if r.notices[id] == 0 {
		delete(r.notices, id)
	}
	r.forgetIfUsed(id)
}
