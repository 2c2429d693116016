package pmix

import (
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

var spawned = Namespace("job", 1)

func greetingOf(namespace string, rank uint32) string {
	const credential = "\x00\x00\x00\x08uid\x00gid\x00"
	number := binary.BigEndian.AppendUint32(nil, rank)
	return framed(binary.NativeEndian, 0, "native\x00"+credential+"\x00"+namespace+"\x00"+string(number)+"5.0.8\x00")
}

// fenceOf is a request in the format of PMIx 4, for one process. The namespace must be short.
func fenceOf(namespace, rank string) string {
	length := string(rune(2 * (len(namespace) + 1)))
	return framed(binary.BigEndian, fenceTag, "\x02\x03\x02\x01\x02"+length+namespace+"\x00"+rank+"directives")
}

const (
	fenceTag     = 7
	wildcardRank = "\xfe\xff\xff\xff\x0f"
)

// overhear has a connection's requests and then its replies pass a watcher, unchanged.
func overhear(t *testing.T, w *fenceWatcher, requests, replies string, split func(io.Reader) io.Reader) {
	t.Helper()
	passes := func(text string, tap func(io.ReadWriteCloser) io.ReadWriteCloser) {
		if got, err := io.ReadAll(tap(halfConn{Reader: split(strings.NewReader(text))})); err != nil || !bytes.Equal(got, []byte(text)) {
			t.Fatalf("%v: %.100q has become %.100q", err, text, got)
		}
	}
	passes(requests, w.tapRank)
	passes(strings.Repeat("\x00", acceptanceSize)+replies, w.tapHelper)
}

func whole(r io.Reader) io.Reader { return r }

func TestARankWaitsFromItsGroupsFenceUntilTheReply(t *testing.T) {
	greeting, fence := greetingOf(spawned, 5), fenceOf(spawned, wildcardRank)
	for name, test := range map[string]struct {
		requests, replies string
		isWaiting         bool
	}{
		"no reply":                    {greeting + fence, "", true},
		"its reply":                   {greeting + fence, reply(fenceTag, ""), false},
		"another request's reply":     {greeting + fence + get(8), reply(8, strings.Repeat(reply(fenceTag, ""), 100)), true},
		"after a long message":        {greeting + framed(binary.BigEndian, 6, strings.Repeat("x", 3*tappedBytes)) + fence, "", true},
		"after an empty message":      {greeting + framed(binary.BigEndian, 6, "") + fence, "", true},
		"within a message":            {greeting + framed(binary.BigEndian, 6, strings.Repeat(fence, 100)), "", false},
		"a fence of one rank":         {greeting + fenceOf(spawned, "\x05"), "", false},
		"a fence of another group":    {greeting + fenceOf(Namespace("job", 2), wildcardRank), "", false},
		"a greeting of no known form": {framed(binary.NativeEndian, 0, "native\x00\xff\xff\xff\xff") + fence, "", false},
	} {
		for _, split := range []func(io.Reader) io.Reader{whole, iotest.OneByteReader} {
			var watchers fenceWatchers
			w := watchers.add()
			overhear(t, w, test.requests, test.replies, split)
			waits := watchers.waits(time.Now())
			if isWaiting := len(waits) > 0; isWaiting != test.isWaiting {
				t.Errorf("%s: got %v", name, waits)
			} else if isWaiting && (waits[0].Barrier.Group != 1 || !slices.Equal(slices.Collect(maps.Keys(waits[0].Waited)), []int{5})) {
				t.Errorf("%s: got %v, want rank 5 of group 1", name, waits)
			}
			watchers.remove(w)
			if waits := watchers.waits(time.Now()); len(waits) > 0 {
				t.Errorf("%s: a connection that has closed is in %v", name, waits)
			}
		}
	}
}

func FuzzFenceWatcher(f *testing.F) {
	f.Add(greetingOf(spawned, 5)+fenceOf(spawned, wildcardRank), reply(8, "data"))
	f.Fuzz(func(t *testing.T, requests, replies string) {
		var atOnce, inPieces fenceWatcher
		overhear(t, &atOnce, requests, replies, whole)
		overhear(t, &inPieces, requests, replies, iotest.OneByteReader)
		if atOnce.proc != inPieces.proc || atOnce.since.IsZero() != inPieces.since.IsZero() {
			t.Errorf("read at once, %v waits since %v; in pieces, %v since %v", atOnce.proc, atOnce.since, inPieces.proc, inPieces.since)
		}
	})
}
