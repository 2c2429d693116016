package trust

import "github.com/muster/muster/internal/sys"

// ErrUnknownPeer says that no live socket on this host is the other end.
var ErrUnknownPeer = sys.ErrUnknownPeer

// PeerUID returns the user who owns the other end of a TCP connection within this host.
func PeerUID(socket int) (int, error) {
	local, peer := sys.ConnectionEnds(socket)
	if !local.IsValid() || !peer.IsValid() {
		return 0, ErrUnknownPeer
	}
	if uid, err := sys.OwnerBySockDiag(peer, local); err == nil {
		return uid, nil
	}
	// gVisor has no sock_diag, and a kernel that was built without it for TCP answers as if there were no such socket.
	return sys.OwnerByTable(peer, local)
}
