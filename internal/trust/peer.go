package trust

import (
	"errors"

	"github.com/muster/muster/internal/sys"
)

// ErrUnknownPeer says that no live socket on this host is the other end.
var ErrUnknownPeer = sys.ErrUnknownPeer

// PeerUID returns the user who owns the other end of a TCP connection within this host.
func PeerUID(socket int) (int, error) {
	local, peer := sys.ConnectionEnds(socket)
	if !local.IsValid() || !peer.IsValid() {
		return 0, ErrUnknownPeer
	}
	if uid, err := sys.OwnerBySockDiag(peer, local); err == nil || errors.Is(err, ErrUnknownPeer) {
		return uid, err
	}
	// This is for gVisor and the like. It takes some 20 ms, so a stranger must not be able to cause it elsewhere.
	return sys.OwnerByTable(peer, local)
}
