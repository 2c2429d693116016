package tcplink

import (
	"cmp"
	"context"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/trust"
)

// Listen returns a listener whose connections fail once their peer's host has been silent for hostTimeout.
func Listen(address *net.TCPAddr, hostTimeout time.Duration) (*net.TCPListener, error) {
	config := net.ListenConfig{
		KeepAlive: -1, // accepted sockets inherit the listener's options, which Go is not to overwrite
		Control:   func(_, _ string, socket syscall.RawConn) error { return watchHost(socket, hostTimeout) },
	}
	config.SetMultipathTCP(false) // it lacks some of those options
	network := "tcp"
	if address.IP.To4() != nil {
		network = "tcp4" // or 0.0.0.0 would take in IPv6 too
	}
	listener, err := config.Listen(context.Background(), network, address.String())
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// watchHost has the kernel probe an idle connection, and give up on probes and data alike after timeout. The peer's
// kernel answers, so a process that is stopped or busy is not taken for dead, unless it leaves its receive buffer full
// for that long.
func watchHost(socket syscall.RawConn, timeout time.Duration) (err error) {
	probe := min(max(int(timeout.Seconds())/6, 1), 3600)
	controlErr := socket.Control(func(fd uintptr) {
		set := func(level, option, value int) { err = cmp.Or(err, unix.SetsockoptInt(int(fd), level, option, value)) }
		set(unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)
		set(unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, probe)
		set(unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, probe)
		set(unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
	})
	return cmp.Or(controlErr, err)
}

func peerUID(conn *net.TCPConn) (int, error) { return onSocket(conn, trust.PeerUID) }

func onSocket[T any](conn *net.TCPConn, ask func(fd int) (T, error)) (answer T, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return answer, err
	}
	controlErr := raw.Control(func(fd uintptr) { answer, err = ask(int(fd)) })
	return answer, cmp.Or(controlErr, err)
}
