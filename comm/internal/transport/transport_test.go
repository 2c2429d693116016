package transport

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// listen returns a rank of two, and the links that it takes.
func listen(t *testing.T, rank, node int) (*Endpoint, chan Link) {
	poller, err := NewPoller()
	if err != nil {
		t.Fatal(err)
	}
	e, err := Listen(Config{Identity: Identity{Rank: rank}, Size: 2, Node: node, LocalRanks: 1000, IsSpread: true, Interface: "lo", Poller: poller})
	if err != nil {
		t.Fatal(err)
	}
	links := make(chan Link, 1)
	e.Serve(func(c *Caller) {
		link, err := c.Accept()
		if err != nil {
			t.Error(err)
		}
		links <- link
	}, func(err error) { t.Error(err) })
	t.Cleanup(func() { e.Close(); poller.Close() })
	return e, links
}

func connect(t *testing.T, from *Endpoint, to Address) Link {
	callee, err := from.Dial(t.Context(), Identity{Rank: 1}, to)
	if err != nil {
		t.Fatal(err)
	}
	link, err := callee.Join(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return link
}

func TestALinkCarriesAnyPiecesAndThenShowsItsEnd(t *testing.T) {
	for name, node := range map[string]int{"shared memory": 0, "TCP": 1} {
		t.Run(name, func(t *testing.T) {
			caller, _ := listen(t, 0, 0)
			listener, links := listen(t, 1, node)
			out := connect(t, caller, listener.Address())
			in := <-links
			defer in.Close()
			if isTCP := in.NeedsPoller(); isTCP != (node == 1) {
				t.Fatalf("the link is a %T", in)
			}

			chance, sent, got := rand.New(rand.NewPCG(1, 1)), make([]byte, 1<<20), []byte(nil)
			_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
			for rest := sent; ; {
				if len(rest) > 0 {
					head := min(chance.IntN(40), len(rest))
					rest = rest[out.Write(rest[:head], rest[head:min(head+chance.IntN(30_000), len(rest))]):]
					if len(rest) == 0 {
						out.Close()
					}
				}
				in.Woken()
				into := make([]byte, 1+chance.IntN(9000))
				n, err := in.Read(into)
				got = append(got, into[:n]...)
				if err != nil {
					break
				}
			}
			if !bytes.Equal(got, sent) {
				t.Errorf("%d bytes have come, and differ from the %d that were sent", len(got), len(sent))
			}
		})
	}
}

func TestOnlyTheJobsKeyAndTheRightProcessMakeALink(t *testing.T) {
	caller, _ := listen(t, 0, 0)
	listener, links := listen(t, 1, 1)
	otherJob := listener.Address()
	otherJob.Key = []byte("another job's")
	for name, c := range map[string]struct {
		peer    Identity
		address Address
	}{"another key": {Identity{Rank: 1}, otherJob}, "another start": {Identity{Rank: 1, Start: 1}, listener.Address()}} {
		if _, err := caller.Dial(t.Context(), c.peer, c.address); !errors.As(err, new(*HungUpError)) {
			t.Errorf("%s: got %v", name, err)
		}
	}

	callee, err := caller.Dial(t.Context(), Identity{Rank: 1}, listener.Address())
	if err != nil {
		t.Fatal(err)
	}
	callee.proof[0] ^= 1
	if _, err := callee.Join(t.Context()); !errors.Is(err, ErrDeclined) || len(links) > 0 {
		t.Errorf("a wrong proof gives %v and %d links", err, len(links))
	}
}

func TestSilentStrangersAreBoundedAndKeepNoRankOut(t *testing.T) {
	caller, _ := listen(t, 0, 0)
	listener, links := listen(t, 1, 1)
	var strangers []net.Conn
	for range 2 * spareCallers {
		conn, err := net.Dial("tcp", netip.AddrPortFrom(listener.Address().Hosts[0], listener.Address().Port).String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		strangers = append(strangers, conn)
	}
	_ = strangers[0].SetDeadline(testenv.Deadline())
	if _, err := strangers[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest stranger reads %v", err)
	}
	connect(t, caller, listener.Address()).Close()
	(<-links).Close()
}

func TestAnAddressThatNeverAnswersOnlyDelaysTheNext(t *testing.T) {
	caller, _ := listen(t, 0, 0)
	listener, links := listen(t, 1, 1)
	address, silent := listener.Address(), netip.MustParseAddr("127.0.0.9")
	mute, err := net.Listen("tcp", netip.AddrPortFrom(silent, address.Port).String())
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	address.Hosts = slices.Insert(slices.Clone(address.Hosts), 0, silent)
	connect(t, caller, address).Close()
	(<-links).Close()
}

func TestTheLongestAddressFitsAValueOfHydra(t *testing.T) {
	e, _ := listen(t, 0, 1<<20)
	address := e.Address()
	address.Hosts = everyHost(slices.Repeat([]netip.Prefix{netip.MustParsePrefix("2001:1db8:1111:2222:3333:4444:5555:6666/64")}, 100))
	parsed, err := ParseAddress(address.String())
	if err != nil || len(address.String()) >= 1024 || !slices.Equal(parsed.Hosts, address.Hosts) {
		t.Errorf("%d bytes give %v, %v", len(address.String()), parsed, err)
	}
}

func TestARankThatStrangersHavePushedOutIsOnlyDeclined(t *testing.T) {
	listener, _ := listen(t, 1, 1)
	conn, err := net.Dial("unix", listener.Address().Socket)
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close() // So does endOldest, just after the proof has been read.
	if _, err := (&Caller{endpoint: listener, conn: conn}).Accept(); !errors.Is(err, ErrDeclined) {
		t.Errorf("got %v", err)
	}
}
