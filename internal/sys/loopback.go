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
	if lo, err := unix.NewIfreq("lo"); err == nil && unix.IoctlIfreq(socket, unix.SIOCGIFFLAGS, lo) == nil && lo.Uint16()&unix.IFF_UP == 0 {
		return 0, errors.New("the interface lo is down")
	}
	if err := unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1); err != nil { // connections inherit it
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
