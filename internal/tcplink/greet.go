package tcplink

import (
	"crypto/tls"
	"io"
	"net"
	"os"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/sys"
)

const (
	// tlsHandshake is the first byte that a TLS client sends. No greeting of a link starts with it.
	tlsHandshake = 0x16
	// maxIgnored is how much is read from a client that has been turned away.
	maxIgnored = 16 << 10
)

// greet returns a connection that has a link only if its peer can be trusted. No message of a stranger is ever decoded.
func greet(conn *net.TCPConn, config *tls.Config) Connection {
	c := Connection{Socket: conn}
	first, err := sys.Peek(conn) // A buffered reader would cost memory for the connection's whole life.
	if err != nil {
		return c
	}
	switch {
	case first == tlsHandshake && config != nil:
		stream, err := newIdlingStream(conn, config)
		if err == nil {
			c.Stream = stream.Conn
			c.Link, _ = link.Open(stream) // The client learns the cause of a failure from TLS, or from our greeting.
		}
	case first == tlsHandshake:
		_, _ = link.Open(conn) // Our plain greeting tells the client that we have no secret.
		awaitClose(conn)
	default:
		c.Link = greetPlain(conn, config != nil)
	}
	return c
}

func greetPlain(conn *net.TCPConn, hasSecret bool) *link.Link {
	l, err := link.Open(conn)
	if err != nil {
		return nil
	}
	cause := "the server needs its secret; give -secret-file or MUSTER_SECRET_FILE"
	if !hasSecret {
		if uid, err := peerUID(conn); err == nil && uid == os.Geteuid() {
			return l
		}
		cause = "the server has no secret, so it serves only its own user"
	}
	if err := l.Write(Refused{Cause: cause}); err == nil {
		awaitClose(conn)
	}
	return nil
}

// awaitClose lets the client close first. A reset could lose what we have sent, and the client could no longer ask whose socket this is.
func awaitClose(conn *net.TCPConn) { _, _ = io.CopyN(io.Discard, conn, maxIgnored) }
