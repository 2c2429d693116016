package overlay

import (
	"time"

	"github.com/muster/muster/internal/launch/callback"
	"github.com/muster/muster/internal/msg"
)

// These are the messages by which agents relay a fence's data. [dispatcher] is mpiexec's side, and [relay] an agent's.

// A ParcelID numbers the parcels of one [Root], from 1.
type ParcelID int

// OpenRelay has an agent listen for other agents. It answers with [RelayOpened], unless it cannot.
type OpenRelay struct{}

// RelayOpened says how other agents can call this one.
type RelayOpened struct {
	Invitation callback.Invitation
}

// FenceNotice takes the place of a [msg.FenceDone] among a node's orders. The orders behind it wait until its parcel has come.
type FenceNotice struct {
	Done   msg.FenceDone // without Changes and Blobs
	Parcel ParcelID
}

// PassParcel follows an agent's notices of one parcel, and says who is to get it from that agent. They come in ascending order.
type PassParcel struct {
	Parcel ParcelID
	To     []Peer
}

// A Peer is an agent that another can call.
type Peer struct {
	Agent      AgentID
	Invitation callback.Invitation
}

// A Parcel is a fence's data. It is all that agents send each other, and may come before its notice, or twice.
type Parcel struct {
	ID      ParcelID
	Changes msg.Pairs `link:"shared"`
	Blobs   []byte    `link:"shared"`
}

// ParcelTaken says that a parcel has come from another agent, even if mpiexec's own copy was quicker.
type ParcelTaken struct {
	Parcel ParcelID
}

// PeerUnreachable says that an agent could not call another, or that their link has ended.
type PeerUnreachable struct {
	Agent AgentID
}

// relayPatience is how long an agent may take to call another, and to pass it a small parcel.
func relayPatience(hostTimeout time.Duration) time.Duration { return min(2*time.Second, hostTimeout/4) }
