package tcplink

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/internal/trust"
)

func newStreamPair(t *testing.T) (idling *idlingStream, client *tls.Conn) {
	t.Helper()
	secret := trust.SecretOf(trust.NewSecretText())
	listening, listeningErr := Resident.listeningTLS(secret)
	dialling, diallingErr := Resident.diallingTLS(secret)
	listener, err := Listen(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, time.Minute)
	must(t, errors.Join(listeningErr, diallingErr, err))
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { near.Close() })
	far, err := listener.AcceptTCP()
	must(t, err)
	t.Cleanup(func() { far.Close() })
	must(t, far.SetDeadline(testenv.Deadline()))

	client = tls.Client(near, dialling)
	idling, err = newIdlingStream(far, listening)
	must(t, err)
	var handshakes errgroup.Group
	handshakes.Go(client.Handshake)
	must(t, errors.Join(idling.Handshake(), handshakes.Wait()))
	return idling, client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAStreamIsIdleOnlyWhileNoInputIsLeft(t *testing.T) {
	idling, client := newStreamPair(t)
	for range 2 { // TLS must survive a read that times out.
		if !idling.IsIdle() {
			t.Fatal("it is not idle, although all has been read")
		}
		_, err := io.WriteString(client, "abc")
		must(t, err)
		idling.AwaitInput()
		for _, want := range []byte("abc") { // After the first byte, the socket is empty and TLS holds the rest.
			if idling.IsIdle() {
				t.Fatalf("it is idle before %q", want)
			}
			idling.IsIdle() // A second look must not lose the byte that the first has read.
			var got [1]byte
			_, err := io.ReadFull(idling, got[:])
			if err != nil || got[0] != want {
				t.Fatalf("read %q, %v; want %q", got, err, want)
			}
		}
	}
}

func TestAFailureThatIsMetWhileLookingAheadIsKept(t *testing.T) {
	for want, end := range map[error]func(*tls.Conn) error{
		io.EOF: (*tls.Conn).Close,
		syscall.ECONNRESET: func(client *tls.Conn) error {
			socket := client.NetConn().(*net.TCPConn)
			return errors.Join(socket.SetLinger(0), socket.Close())
		},
	} {
		idling, client := newStreamPair(t)
		must(t, end(client))
		idling.AwaitInput()
		if idling.IsIdle() {
			t.Errorf("it is idle before %v", want)
		}
		if _, err := idling.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Errorf("the read gave %v, want %v", err, want)
		}
	}
}
