package tcplink_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/internal/trust"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const hostTimeout = 30 * time.Second

type note struct{ Text string }

func newSecret() *trust.Secret { return trust.SecretOf(trust.NewSecretText()) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T, port int) *net.TCPListener {
	t.Helper()
	listener, err := tcplink.Listen(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}, hostTimeout)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// A server says what a lobby is to be like. The zero value has no secret, and welcomes whoever it trusts.
type server struct {
	port       int
	service    tcplink.Service
	secret     *trust.Secret
	handshakes int
	refusal    string
}

// start returns a dialer that has all that it needs, and the connections that the lobby admits.
func (s server) start(t *testing.T) (tcplink.Dialer, <-chan tcplink.Connection) {
	t.Helper()
	listener := listen(t, s.port)
	lobby, err := tcplink.NewLobby(listener, s.service, s.secret, cmp.Or(s.handshakes, tcplink.MaxHandshakes))
	check(t, err)
	admitted := make(chan tcplink.Connection, 100)
	var accepting sync.WaitGroup
	accepting.Go(func() {
		lobby.AcceptAll(func(c tcplink.Connection) {
			admitted <- c
			if s.refusal != "" {
				c.Refuse(s.refusal)
			} else {
				_ = c.Write(tcplink.Welcome{}) // If this fails, so does the dial.
			}
		})
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		for len(admitted) > 0 {
			(<-admitted).Socket.Close()
		}
	})
	return tcplink.Dialer{Address: listener.Addr().String(), Secret: s.secret, Service: s.service, HostTimeout: hostTimeout}, admitted
}

func dial(t *testing.T, d tcplink.Dialer) (tcplink.Connection, error) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	c, err := d.Dial(ctx)
	if err == nil {
		t.Cleanup(func() { c.Socket.Close() })
	}
	return c, err
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestTrustedEndsGetALink(t *testing.T) {
	for name, s := range map[string]server{
		"one user": {},
		"resident": {secret: newSecret()},
		"launch":   {secret: newSecret(), service: tcplink.Launch},
		"callback": {secret: newSecret(), service: tcplink.Callback},
	} {
		t.Run(name, func(t *testing.T) {
			dialer, admitted := s.start(t)
			near, err := dial(t, dialer)
			check(t, err)
			far := <-admitted
			defer far.Socket.Close()
			for _, ends := range [][2]tcplink.Connection{{near, far}, {far, near}} {
				check(t, ends[0].Write(note{name}))
				got, err := tcplink.Await[note](ends[1].Link)
				if err != nil || got.Text != name {
					t.Errorf("got %q, %v", got, err)
				}
				if isEncrypted := ends[0].Stream != nil; isEncrypted != (s.secret != nil) {
					t.Errorf("being encrypted is %v", isEncrypted)
				}
				checkKeepAlive(t, ends[0].Socket)
			}
		})
	}
}

func checkKeepAlive(t *testing.T, socket *net.TCPConn) {
	t.Helper()
	for _, option := range []struct{ level, name, want int }{
		{unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
		{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 5},
		{unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(hostTimeout.Milliseconds())},
	} {
		got, err := sys.OnDescriptor(socket, func(fd int) (int, error) { return unix.GetsockoptInt(fd, option.level, option.name) })
		if err != nil || got != option.want {
			t.Errorf("the socket's option %d is %d, %v; want %d", option.name, got, err, option.want)
		}
	}
}

func TestOthersAreToldWhyAndNeverAdmitted(t *testing.T) {
	secret := newSecret()
	for _, test := range []struct {
		server  server
		secret  *trust.Secret
		service tcplink.Service
		want    string
	}{
		{server{secret: secret}, newSecret(), tcplink.Resident, "the other end has a different secret"},
		{server{secret: secret}, nil, tcplink.Resident, "the server needs its secret; give -secret-file or MUSTER_SECRET_FILE"},
		{server{}, secret, tcplink.Resident, "the server has no secret, and this client has one"},
		{server{secret: secret}, secret, tcplink.Launch, "the server runs without -allow-launch, so it starts no ranks"},
		{server{secret: secret, service: tcplink.Launch}, secret, tcplink.Resident,
			"the server runs with -allow-launch, so it starts ranks for mpiexec and serves nothing else"},
		{server{secret: secret, service: tcplink.Callback}, secret, tcplink.Launch, `the other end says that it is a "called job"`},
	} {
		dialer, admitted := test.server.start(t)
		dialer.Secret, dialer.Service = test.secret, test.service
		dialer.Say = func(line string) { t.Errorf("it is not worth another try, but the dialer says %q", line) }
		_, err := dial(t, dialer)
		failsWith(t, err, dialer.Address+": "+test.want)
		if len(admitted) > 0 {
			t.Errorf("it was admitted, although %s", test.want)
		}
	}
}

// A dialer gives up on a wrong key first, so it takes a client that accepts the lobby's key to try the lobby's own check.
func TestTheLobbyChecksTheKeyOfAClient(t *testing.T) {
	secret := newSecret()
	dialer, admitted := server{secret: secret, service: tcplink.Launch}.start(t)
	config, err := secret.TLS(trust.ResidentClient, trust.LaunchServer)
	check(t, err)
	stream, err := tls.Dial("tcp", dialer.Address, config)
	check(t, err)
	defer stream.Close()
	if _, err := link.Open(stream); err == nil || len(admitted) > 0 {
		t.Errorf("a client of another service got in: %v", err)
	}
}

func TestARefusalGivesItsCause(t *testing.T) {
	dialer, _ := server{secret: newSecret(), refusal: "it is full"}.start(t)
	_, err := dial(t, dialer)
	failsWith(t, err, dialer.Address+": it is full")
}

func TestWithoutASecretOnlyLoopbackIsDialled(t *testing.T) {
	port := listen(t, 0).Addr().(*net.TCPAddr).Port
	address := fmt.Sprint("0.0.0.0:", port) // It is not a loopback address, and yet leads nowhere else.
	_, err := dial(t, tcplink.Dialer{Address: address, HostTimeout: hostTimeout})
	failsWith(t, err, address+": a server that is not on loopback needs a secret; give -secret-file or MUSTER_SECRET_FILE")
}

func TestAnotherProtocolIsNotTriedAgain(t *testing.T) {
	for _, secret := range []*trust.Secret{nil, newSecret()} {
		listener := listen(t, 0)
		go func() {
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				_, _ = io.WriteString(conn, "SSH-2.0-OpenSSH_9.2\r\n") // If this fails, the dial fails in another way.
				_, _ = io.Copy(io.Discard, conn)
			}
		}()
		_, err := dial(t, tcplink.Dialer{Address: listener.Addr().String(), Secret: secret, HostTimeout: hostTimeout})
		if !errors.Is(err, link.ErrStranger) {
			t.Errorf("got %v, want %v", err, link.ErrStranger)
		}
	}
}

// absentServer returns a dialer for a port on which nothing listens.
func absentServer(t *testing.T) (d tcplink.Dialer, port int) {
	port, err := sys.FreePort()
	check(t, err)
	return tcplink.Dialer{Address: fmt.Sprint("127.0.0.1:", port), Secret: newSecret(), HostTimeout: hostTimeout}, port
}

func TestADialWaitsForAServerThatComesLate(t *testing.T) {
	dialer, port := absentServer(t)
	var said []string
	dialer.Say = func(line string) {
		said = append(said, line)
		early := listen(t, port) // This hangs up on the next try, as a proxy in front of the server would.
		go func() {
			if conn, err := early.Accept(); err == nil {
				conn.Close()
			}
			early.Close()
			server{port: port, secret: dialer.Secret}.start(t)
		}()
	}
	_, err := dial(t, dialer)
	check(t, err)
	if want := "waiting for the server at " + dialer.Address + ": connection refused"; !slices.Equal(said, []string{want}) {
		t.Errorf("it said %q, want only %q", said, want)
	}
}

func TestADialThatIsGivenUpNamesTheObstacle(t *testing.T) {
	dialer, _ := absentServer(t)
	ctx, cancel := context.WithCancel(t.Context())
	dialer.Say = func(string) { cancel() }
	_, err := dialer.Dial(ctx)
	failsWith(t, err, "cannot reach "+dialer.Address+": connection refused")

	mute := listen(t, 0)
	dialer.Address = mute.Addr().String()
	ctx, cancel = context.WithCancel(t.Context())
	go func() {
		defer cancel()
		if conn, err := mute.Accept(); err == nil {
			context.AfterFunc(t.Context(), func() { conn.Close() })
		}
	}()
	_, err = dialer.Dial(ctx)
	failsWith(t, err, "cannot reach "+dialer.Address+": no answer")
}

// connectStranger returns a connection that has sent some bytes, and goes no further.
func connectStranger(t *testing.T, address, sent string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(5*time.Second))) // This comes before the lobby's own deadline for a handshake.
	_, err = io.WriteString(conn, sent)
	check(t, err)
	return conn
}

func TestTheOldestStrangerMakesWayInAFullLobby(t *testing.T) {
	dialer, _ := server{secret: newSecret(), handshakes: 2}.start(t)
	oldest, newer := connectStranger(t, dialer.Address, ""), connectStranger(t, dialer.Address, "")
	_, err := dial(t, dialer)
	check(t, err)
	_, err = io.ReadAll(oldest)
	check(t, err)
	_, err = link.Open(newer)
	check(t, err)
}

func TestAHandshakeThatHasBegunGetsAFairChance(t *testing.T) {
	dialer, _ := server{secret: newSecret(), handshakes: 1}.start(t)
	began := time.Now()
	slow := connectStranger(t, dialer.Address, "M")
	_, err := slow.Read(make([]byte, 1)) // The lobby's greeting shows that the byte has come.
	check(t, err)
	_, err = dial(t, dialer)
	check(t, err)
	if waited := time.Since(began); waited < 500*time.Millisecond {
		t.Errorf("it had to make way after %v", waited)
	}
	_, err = io.ReadAll(slow)
	check(t, err)
}

func TestACrowdOfTrueClientsGetsThroughASmallLobby(t *testing.T) {
	dialer, _ := server{secret: newSecret(), handshakes: 4}.start(t)
	var crowd errgroup.Group
	for range 40 {
		crowd.Go(func() error {
			_, err := dial(t, dialer)
			return err
		})
	}
	check(t, crowd.Wait())
}
