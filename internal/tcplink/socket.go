package tcplink

import (
	"context"
	"net"
	"syscall"
	"time"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
)

// Listen returns a listener whose connections fail once their peer's host has been silent for hostTimeout.
func Listen(address *net.TCPAddr, hostTimeout time.Duration) (*net.TCPListener, error) {
	config := net.ListenConfig{
		KeepAlive: -1, // Accepted sockets inherit the listener's options, which Go is not to overwrite.
		Control:   func(_, _ string, socket syscall.RawConn) error { return sys.KeepAlive(socket, hostTimeout) },
	}
	config.SetMultipathTCP(false) // Multipath TCP lacks some of those options.
	network := "tcp"
	if address.IP.To4() != nil {
		network = "tcp4" // Otherwise 0.0.0.0 would take in IPv6 too.
	}
	listener, err := config.Listen(context.Background(), network, address.String())
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

func peerUID(conn *net.TCPConn) (int, error) { return sys.OnDescriptor(conn, trust.PeerUID) }
