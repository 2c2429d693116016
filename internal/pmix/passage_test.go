package pmix

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func framed(order binary.ByteOrder, tag uint32, body string) string {
	header := make([]byte, headerSize)
	order.PutUint32(header[tagAt:], tag)
	order.PutUint32(header[lengthAt:], uint32(len(body)))
	return string(header) + body
}

// halfConn is one direction of a connection.
type halfConn struct {
	io.Reader
	io.Writer
	io.Closer
}

// copyWidened passes on the requests that follow a greeting.
func copyWidened(to io.Writer, from io.Reader) error {
	return (&passage{rank: halfConn{Reader: from}, helper: halfConn{Writer: to}, widens: true}).carryRequests()
}

func TestOnlyTheScopeOfALocalCommitIsWidened(t *testing.T) {
	lookalike := framed(binary.BigEndian, 0, "\x02\x02\x02\x01")
	var sent, want string
	for _, test := range [][2]string{
		{"\x02\x02\x02\x01data", "\x02\x02\x02\x03data"},
		{"\x00\x00\x00\x01\x02\x00\x00\x00\x01\x01data", "\x00\x00\x00\x01\x02\x00\x00\x00\x01\x03data"},
		{"\x02\x02\x02\x02remote", "\x02\x02\x02\x02remote"},
		{"\x02\x03\x02\x01fence", "\x02\x03\x02\x01fence"},
		{"\x02\x02", "\x02\x02"},
		{"", ""},
		{strings.Repeat(lookalike, 1000), strings.Repeat(lookalike, 1000)},
	} {
		sent, want = sent+framed(binary.BigEndian, 0, test[0]), want+framed(binary.BigEndian, 0, test[1])
	}
	for _, client := range []io.Reader{strings.NewReader(sent), iotest.OneByteReader(strings.NewReader(sent))} {
		var got strings.Builder
		if err := copyWidened(&got, client); !errors.Is(err, io.EOF) || got.String() != want {
			t.Errorf("%v: got %.300q, want %.300q", err, got.String(), want)
		}
	}
}

// A conversation plays both ends of a passage. Its pipes hold nothing, so each message is received as it is sent.
type conversation struct {
	*testing.T
	rank, helper net.Conn
}

// greet starts a passage for a client that names its version and format.
func greet(t *testing.T, version, format string) conversation {
	rank, rankSide := net.Pipe()
	helper, helperSide := net.Pipe()
	ended := make(chan struct{})
	go func() {
		(&passage{rank: rankSide, helper: helperSide}).carry()
		close(ended)
	}()
	t.Cleanup(func() {
		rank.Close()
		<-ended
	})
	c := conversation{t, rank, helper}
	c.passes(rank, helper, framed(binary.NativeEndian, 0, "native\x00job\x00"+version+"\x00"+format+"\x00\x01hash\x00"))
	c.passes(helper, rank, "\x00\x00\x00\x00\x00\x00\x00\x07")
	return c
}

func (c conversation) passes(from, to net.Conn, text string) {
	c.Helper()
	c.leadsTo(from, text, to, text)
}

func (c conversation) leadsTo(from net.Conn, sent string, to net.Conn, want string) {
	c.Helper()
	go io.WriteString(from, sent) //nolint:errcheck // the read below fails too
	got := make([]byte, len(want))
	if err := to.SetReadDeadline(time.Now().Add(10 * time.Second)); err != nil {
		c.Fatal(err)
	}
	if _, err := io.ReadFull(to, got); err != nil || string(got) != want {
		c.Fatalf("%v: got %.100q, want %.100q", err, got, want)
	}
}

func get(tag uint32) string { return framed(binary.BigEndian, tag, string(getCommand)+"a rank") }

func reply(tag uint32, data string) string {
	return framed(binary.BigEndian, tag, string(successStatus)+data)
}

func TestPMIx3GetsTheSecondReplyToAGet(t *testing.T) {
	c := greet(t, "3.2.5", "v3")
	c.passes(c.rank, c.helper, get(1))
	c.passes(c.rank, c.helper, get(2))
	c.passes(c.rank, c.helper, framed(binary.BigEndian, 3, "\x00\x00\x00\x01\x03a fence"))

	c.leadsTo(c.helper, reply(2, strings.Repeat("unreadable", heldBytes)), c.helper, get(2))
	c.passes(c.helper, c.rank, reply(3, "the fence has ended"))
	c.passes(c.helper, c.rank, reply(2, strings.Repeat("readable", heldBytes)))
	c.passes(c.helper, c.rank, framed(binary.BigEndian, 1, "\x00\x00\x00\x01\xff\xff\xff\xd2")) // not found
}

func TestLaterPMIxGetsTheFirstReply(t *testing.T) {
	c := greet(t, "5.0.8", "v41")
	c.passes(c.rank, c.helper, get(1))
	c.passes(c.helper, c.rank, reply(1, "data"))
}
