package pmix

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlyTheScopeOfALocalCommitIsWidened(t *testing.T) {
	frame := func(order binary.ByteOrder, body string) string {
		header := make([]byte, headerSize)
		order.PutUint32(header[lengthAt:], uint32(len(body)))
		return string(header) + body
	}
	lookalike := frame(binary.BigEndian, "\x02\x02\x02\x01")
	sent := frame(binary.NativeEndian, "native\x00 and the rest of a handshake")
	want := sent
	for _, test := range [][2]string{
		{"\x02\x02\x02\x01data", "\x02\x02\x02\x03data"},
		{"\x00\x00\x00\x01\x02\x00\x00\x00\x01\x01data", "\x00\x00\x00\x01\x02\x00\x00\x00\x01\x03data"},
		{"\x02\x02\x02\x02remote", "\x02\x02\x02\x02remote"},
		{"\x02\x03\x02\x01fence", "\x02\x03\x02\x01fence"},
		{"\x02\x02", "\x02\x02"},
		{"", ""},
		{strings.Repeat(lookalike, 1000), strings.Repeat(lookalike, 1000)},
	} {
		sent, want = sent+frame(binary.BigEndian, test[0]), want+frame(binary.BigEndian, test[1])
	}
	for _, client := range []io.Reader{strings.NewReader(sent), iotest.OneByteReader(strings.NewReader(sent))} {
		var got strings.Builder
		if err := copyWidened(&got, client); !errors.Is(err, io.EOF) || got.String() != want {
			t.Errorf("%v: got %.300q, want %.300q", err, got.String(), want)
		}
	}
}
