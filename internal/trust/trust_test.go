package trust_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/internal/trust"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func read(t *testing.T, text string) (*trust.Secret, error) {
	file := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return trust.ReadSecret(file)
}

func TestBadSecretsAreRefusedWithoutBeingShown(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                   "too short",
		strings.Repeat("zq", 15) + "z\n\n\n": "too short",
		strings.Repeat("é", 31):              "too short",
		strings.Repeat("zq", 4000):           "too long",
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "zqzq") {
			t.Errorf("%.40q: got %v, want %q", text, err, cause)
		}
	}
}

func connect(t *testing.T, listen, dial string) (client, server *net.TCPConn) {
	listener, err := net.Listen("tcp", net.JoinHostPort(listen, "0"))
	if err != nil {
		t.Skipf("no such address here: %v", err)
	}
	defer listener.Close()
	dialled, err := net.Dial("tcp", net.JoinHostPort(dial, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)))
	if err != nil {
		t.Skipf("no such address here: %v", err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dialled.Close(); accepted.Close() })
	return dialled.(*net.TCPConn), accepted.(*net.TCPConn)
}

func TestEachEndAcceptsOnlyTheOtherRoleOfItsSecret(t *testing.T) {
	const server, client = trust.ResidentServer, trust.ResidentClient
	text := trust.NewSecretText()
	config := func(text string, own, peer trust.Role) *tls.Config {
		secret, err := read(t, text)
		if err != nil {
			t.Fatal(err)
		}
		config, err := secret.TLS(own, peer)
		if err != nil {
			t.Fatal(err)
		}
		return config
	}
	for name, c := range map[string]struct {
		client               *tls.Config
		clientErr, serverErr error
	}{
		"the same":            {client: config(text, client, server)},
		"from another editor": {client: config("\ufeff \t"+text+"\r\n", client, server)},
		"another secret":      {client: config(trust.NewSecretText(), client, server), clientErr: trust.ErrOtherSecret},
		"another own role":    {client: config(text, server, server), serverErr: trust.OtherRole(server)},
		"another peer's role": {client: config(text, client, client), clientErr: trust.OtherRole(server)},
	} {
		near, far := connect(t, "127.0.0.1", "127.0.0.1")
		served, serverEnd := make(chan error), tls.Server(far, config(text, server, client))
		go func() { served <- serverEnd.Handshake() }()
		clientErr, serverErr := tls.Client(near, c.client).Handshake(), <-served
		if !errors.Is(clientErr, c.clientErr) || c.serverErr != nil && !errors.Is(serverErr, c.serverErr) ||
			(serverErr != nil) != (c.clientErr != nil || c.serverErr != nil) {
			t.Errorf("%s: the client got %v, and the server %v", name, clientErr, serverErr)
		}
	}
}

func peerUID(t *testing.T, conn *net.TCPConn) (int, error) {
	file, err := conn.File()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return trust.PeerUID(int(file.Fd()))
}

func TestPeerUIDKnowsOnlyALivePeer(t *testing.T) {
	for name, hosts := range map[string][2]string{
		"IPv4": {"127.0.0.1", "127.0.0.1"}, "IPv6": {"::1", "::1"}, "mapped": {"::", "127.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			if hosts[0] == "::" && !testenv.Isolated() {
				t.Skip("it would listen beyond loopback")
			}
			client, server := connect(t, hosts[0], hosts[1])
			for _, end := range []*net.TCPConn{client, server} {
				if uid, err := peerUID(t, end); err != nil || uid != os.Geteuid() {
					t.Errorf("from %v: uid %d, error %v", end.LocalAddr(), uid, err)
				}
				peer, local := netip.MustParseAddrPort(end.RemoteAddr().String()), netip.MustParseAddrPort(end.LocalAddr().String())
				if uid, err := sys.OwnerByTable(peer, local); err != nil || uid != os.Geteuid() {
					t.Errorf("from %v, without sock_diag: uid %d, error %v", local, uid, err)
				}
			}
			client.Close()
			if _, err := io.ReadAll(server); err != nil {
				t.Fatal(err)
			}
			if uid, err := peerUID(t, server); !errors.Is(err, trust.ErrUnknownPeer) {
				t.Errorf("a peer that has closed: uid %d, error %v", uid, err)
			}
		})
	}
}
