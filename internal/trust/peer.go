package trust

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// ErrUnknownPeer says that no live socket on this host is the other end.
var ErrUnknownPeer = errors.New("the other end of the connection is not on this host, or has closed")

// established is TCP_ESTABLISHED.
const established = 1

// PeerUID returns the user who owns the other end of a TCP connection within this host.
func PeerUID(socket int) (int, error) {
	local, peer := endpoint(unix.Getsockname(socket)), endpoint(unix.Getpeername(socket))
	if !local.IsValid() || !peer.IsValid() {
		return 0, ErrUnknownPeer
	}
	if uid, err := ownerBySockDiag(peer, local); err == nil {
		return uid, nil
	}
	// gVisor has no sock_diag, and a kernel that was built without it for TCP answers as if there were no such socket.
	return ownerByTable(peer, local)
}

// endpoint unmaps an IPv4 address, since the kernel files such a connection under IPv4 whichever family its sockets have.
func endpoint(address unix.Sockaddr, err error) netip.AddrPort {
	if err != nil {
		return netip.AddrPort{}
	}
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}
