package sys

import (
	"errors"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

var loopback = [4]byte{127, 0, 0, 1}

// ListenOnLoopback returns a TCP socket that listens on a free port of 127.0.0.1, in non-blocking mode, and its address.
func ListenOnLoopback() (socket int, address netip.AddrPort, err error) {
	socket, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, address, os.NewSyscallError("socket", err)
	}
	port, err := listen(socket)
	if err != nil {
		_ = unix.Close(socket)
		return -1, address, err
	}
	return socket, netip.AddrPortFrom(netip.AddrFrom4(loopback), uint16(port)), nil
}

func listen(socket int) (port int, err error) {
	// In a new network namespace Linux lets a socket listen there, though nobody can connect.
	if isLoopbackDown(socket) {
		return 0, errors.New("the interface lo is down")
	}
	if err := sendAtOnce(socket); err != nil {
		return 0, err
	}
	if err := unix.Bind(socket, &unix.SockaddrInet4{Addr: loopback}); err != nil {
		return 0, err
	}
	if err := unix.Listen(socket, 1<<16); err != nil { // Linux lowers it to net.core.somaxconn
		return 0, err
	}
	bound, err := unix.Getsockname(socket)
	if err != nil {
		return 0, err
	}
	return bound.(*unix.SockaddrInet4).Port, nil
}

func isLoopbackDown(socket int) bool {
	lo, err := unix.NewIfreq("lo")
	if err == nil {
		err = unix.IoctlIfreq(socket, unix.SIOCGIFFLAGS, lo)
	}
	return err == nil && lo.Uint16()&unix.IFF_UP == 0
}

// ConnectOnLoopback returns a TCP socket that is connected to a port of 127.0.0.1. Loopback answers at once.
func ConnectOnLoopback(port int) (socket int, err error) {
	socket, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	err = errors.Join(sendAtOnce(socket), unix.Connect(socket, &unix.SockaddrInet4{Addr: loopback, Port: port}))
	if err != nil {
		Close(socket)
		return -1, err
	}
	return socket, nil
}

// CopyListener returns a copy of a listening TCP socket, set up for an event loop as that of [ListenOnLoopback] is.
func CopyListener(listener *os.File) (socket int, err error) {
	socket, err = Duplicate(int(listener.Fd()))
	if err != nil {
		return -1, err
	}
	if err := errors.Join(unix.SetNonblock(socket, true), sendAtOnce(socket)); err != nil {
		Close(socket)
		return -1, err
	}
	return socket, nil
}

// sendAtOnce turns Nagle's algorithm off. A listener's connections inherit that.
func sendAtOnce(socket int) error {
	return unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
}

// Accept takes a connection from a listening TCP socket. Its error is a bare errno.
func Accept(listener int) (socket int, from netip.Addr, err error) {
	socket, peer, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
	return socket, endpoint(peer).Addr(), err
}

// LocalAddress returns the address of this end of a TCP connection, or the zero value if the socket is none.
func LocalAddress(socket int) netip.Addr {
	own, _ := unix.Getsockname(socket)
	return endpoint(own).Addr()
}

// ConnectionEnds returns both ends of a TCP connection. An end that the kernel does not know is the zero value.
func ConnectionEnds(socket int) (local, peer netip.AddrPort) {
	own, _ := unix.Getsockname(socket)
	other, _ := unix.Getpeername(socket)
	return endpoint(own), endpoint(other)
}

// endpoint unmaps an IPv4 address, since the kernel files such a connection under IPv4 whichever family its sockets have.
func endpoint(address unix.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

// FreePort returns a TCP port that is free on every IPv4 address. It never listens there.
func FreePort() (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	if err := unix.Bind(fd, &unix.SockaddrInet4{}); err != nil {
		return 0, os.NewSyscallError("bind", err)
	}
	bound, err := unix.Getsockname(fd)
	if err != nil {
		return 0, os.NewSyscallError("getsockname", err)
	}
	return bound.(*unix.SockaddrInet4).Port, nil
}

// EndInput has each read of a socket, also one that is waiting, meet the end once it has had what is there.
func EndInput(socket int) { _ = unix.Shutdown(socket, unix.SHUT_RD) } // It fails only if the socket has ended anyway.
