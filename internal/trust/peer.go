package trust

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// ErrUnknownPeer says that no live socket on this host is the other end.
var ErrUnknownPeer = errors.New("the other end of the connection is not on this host, or has closed")

// The structures of sock_diag(7). Ports are in network order.
type (
	socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                [2]uint32
	}
	diagRequest struct {
		Header                          unix.NlMsghdr
		Family, Protocol, Extensions, _ uint8
		States                          uint32
		ID                              socketID
	}
	diagReply struct {
		Header                                    unix.NlMsghdr
		Family, State, _, _                       uint8
		ID                                        socketID
		Expires, RecvQueue, SendQueue, UID, Inode uint32
	}
)

// PeerUID returns the user who owns the other end of a TCP connection within this host.
func PeerUID(socket int) (int, error) {
	local, peer := endpoint(unix.Getsockname(socket)), endpoint(unix.Getpeername(socket))
	if !local.IsValid() || !peer.IsValid() {
		return 0, ErrUnknownPeer
	}
	const noCookie = ^uint32(0)
	id := socketID{Cookie: [2]uint32{noCookie, noCookie}}
	binary.BigEndian.PutUint16(id.LocalPort[:], peer.Port())
	binary.BigEndian.PutUint16(id.RemotePort[:], local.Port())
	copy(id.Local[:], peer.Addr().AsSlice())
	copy(id.Remote[:], local.Addr().AsSlice())
	family := uint8(unix.AF_INET6)
	if peer.Addr().Is4() {
		family = unix.AF_INET
	}

	found, err := lookUp(family, id)
	if err != nil {
		return 0, err
	}
	// The look-up falls back on a listener, and shows a peer that wrote and closed as root's, without an inode.
	const established = 1
	if found.State != established || found.Inode == 0 || found.ID.LocalPort != id.LocalPort || found.ID.RemotePort != id.RemotePort {
		return 0, ErrUnknownPeer
	}
	return int(found.UID), nil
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

func lookUp(family uint8, id socketID) (reply diagReply, err error) {
	netlink, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return reply, os.NewSyscallError("sock_diag", err)
	}
	defer unix.Close(netlink)

	request := diagRequest{Family: family, Protocol: unix.IPPROTO_TCP, ID: id}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	packet, err := binary.Append(nil, binary.NativeEndian, request)
	if err == nil {
		err = unix.Sendto(netlink, packet, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK})
	}
	packet = make([]byte, 1024)
	if err == nil { // the kernel has answered by the time sendto returns
		_, _, err = unix.Recvfrom(netlink, packet, unix.MSG_DONTWAIT)
	}
	if err == nil {
		_, err = binary.Decode(packet, binary.NativeEndian, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("sock_diag: %w", err)
	}
	if reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return reply, ErrUnknownPeer
	}
	return reply, nil
}
