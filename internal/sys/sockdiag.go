package sys

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// ErrUnknownPeer says that no live socket on this host is the other end of a connection.
var ErrUnknownPeer = errors.New("the other end of the connection is not on this host, or has closed")

// established is TCP_ESTABLISHED.
const established = 1

// These are the structures of sock_diag(7). Ports are in network order.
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

// OwnerBySockDiag returns the user of the socket that is bound to peer and connected to local, where the caller has the other end.
// Any error but [ErrUnknownPeer] means that the kernel cannot tell.
func OwnerBySockDiag(peer, local netip.AddrPort) (int, error) {
	found, id, err := lookUpSocket(peer, local)
	if errors.Is(err, ErrUnknownPeer) {
		// A kernel that was built without sock_diag for TCP answers so for every socket, even for the caller's.
		if _, _, ownErr := lookUpSocket(local, peer); ownErr != nil {
			return 0, errors.New("sock_diag does not know TCP")
		}
	}
	if err != nil {
		return 0, err
	}
	// The look-up falls back on a listener, and shows a peer that wrote and closed as root's, without an inode.
	if found.State != established || found.Inode == 0 || found.ID.LocalPort != id.LocalPort || found.ID.RemotePort != id.RemotePort {
		return 0, ErrUnknownPeer
	}
	return int(found.UID), nil
}

func lookUpSocket(boundTo, connectedTo netip.AddrPort) (reply diagReply, id socketID, err error) {
	const noCookie = ^uint32(0)
	id.Cookie = [2]uint32{noCookie, noCookie}
	binary.BigEndian.PutUint16(id.LocalPort[:], boundTo.Port())
	binary.BigEndian.PutUint16(id.RemotePort[:], connectedTo.Port())
	copy(id.Local[:], boundTo.Addr().AsSlice())
	copy(id.Remote[:], connectedTo.Addr().AsSlice())
	family := uint8(unix.AF_INET6)
	if boundTo.Addr().Is4() {
		family = unix.AF_INET
	}
	reply, err = askSockDiag(family, id)
	return reply, id, err
}

func askSockDiag(family uint8, id socketID) (reply diagReply, err error) {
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
