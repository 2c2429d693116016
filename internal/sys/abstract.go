package sys

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// An abstract socket is a Unix socket whose name starts with "@". It is no file, and goes with its process however that ends.
// All sockets here are in non-blocking mode.

func newUnixSocket() (int, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	return socket, os.NewSyscallError("socket", err)
}

// ListenAbstract returns an abstract socket that listens.
func ListenAbstract(name string) (int, error) {
	const backlog = 4096
	socket, err := newUnixSocket()
	if err != nil {
		return -1, err
	}
	if err := errors.Join(unix.Bind(socket, &unix.SockaddrUnix{Name: name}), unix.Listen(socket, backlog)); err != nil {
		Close(socket)
		return -1, err
	}
	return socket, nil
}

// AcceptAbstract takes a connection from such a socket.
func AcceptAbstract(listener int) (int, error) {
	socket, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
	return socket, err
}

// ConnectAbstract returns -1 and no error if nothing takes the connection.
func ConnectAbstract(name string) (int, error) {
	socket, err := newUnixSocket()
	if err == nil && unix.Connect(socket, &unix.SockaddrUnix{Name: name}) != nil {
		Close(socket)
		return -1, nil
	}
	return socket, err
}

// DialAbstract is ConnectAbstract, but waits while the listener has too many connections to take, and says why it fails.
func DialAbstract(name string) (int, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Connect(socket, &unix.SockaddrUnix{Name: name})
	}
	if err = errors.Join(err, SetNonblocking(socket)); err != nil {
		Close(socket)
		return -1, err
	}
	return socket, nil
}

// AbstractNames lists the sockets of this network namespace whose names have that start.
func AbstractNames(prefix string) ([]string, error) {
	table, err := os.ReadFile("/proc/net/unix")
	names := slices.DeleteFunc(strings.Fields(string(table)), func(word string) bool { return !strings.HasPrefix(word, prefix) })
	slices.Sort(names)
	return slices.Compact(names), err // A listener's connections are listed under its name too.
}

// OwnUsersPeer returns the process at the other end of a Unix socket, as this pid namespace numbers it. It fails for another user's.
func OwnUsersPeer(socket int) (pid int, err error) {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	if int(peer.Uid) != os.Geteuid() {
		return 0, unix.EPERM
	}
	return int(peer.Pid), nil
}
