package link

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/kvs"
)

// idleLoop returns a loop that is never run, so that what is sent stays in its queue.
func idleLoop(t *testing.T) *ioloop.Loop {
	loop, err := ioloop.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { loop.Close() })
	return loop
}

func TestABroadcastDeliversWhatSendWould(t *testing.T) {
	long := []kvs.Pair{{Key: "a", Value: strings.Repeat("x", smallestShared)}, {Key: "b"}}
	want := append(examples(),
		msg.FenceDone{Changes: long, Seen: 1}, msg.FenceDone{Changes: long, Seen: 2, Failure: "full"}, Ping{},
		msg.FenceDone{Changes: long[:1]}, msg.FenceDone{Changes: long, Blobs: []byte("blob")},
		msg.Mapped{Facts: long}, msg.Mapped{Facts: long, Map: "other"}, Ping{},
		msg.Launch{Facts: long, Ranks: []int{1}}, msg.Launch{Facts: long, Ranks: []int{2}, Preput: long}, msg.Launch{Facts: long, Map: "other"})
	l := &Link{loop: idleLoop(t), types: testTypes}
	var broadcast Broadcast
	for _, message := range want {
		broadcast.Send(l, message)
	}
	var data bytes.Buffer
	if size := l.queue.size(); l.queue.writeTo(&data) != nil || data.Len() != size {
		t.Errorf("a queue of %d bytes gave %d", size, data.Len())
	}
	var reader decoder
	for _, message := range want {
		got, err := reader.next(&data, testTypes)
		if diff := cmp.Diff(message, got); err != nil || diff != "" {
			t.Errorf("%T: %v\n%s", message, err, diff)
		}
	}
	if extra, _ := io.ReadAll(&data); len(extra) > 0 {
		t.Errorf("%q is left over", extra)
	}
}

func TestLinksHoldOneCopyOfABroadcast(t *testing.T) {
	const large = 1 << 16
	changes, blobs, text := []kvs.Pair{{Value: strings.Repeat("x", large)}}, make([]byte, large), strings.Repeat("y", large)
	loop, sizes := idleLoop(t), map[*byte]int{}
	var broadcast Broadcast
	for i := range kvs.Version(100) {
		l := &Link{loop: loop, types: testTypes}
		broadcast.Send(l, msg.FenceDone{Changes: changes, Blobs: blobs, Seen: i})
		broadcast.Send(l, msg.Mapped{Map: text})
		broadcast.Send(l, msg.Launch{Map: text, Ranks: []int{int(i)}})
		l.Send(Ping{})
		for _, piece := range append(l.queue.pieces, l.queue.tail.Bytes()) {
			if len(piece) > 0 {
				sizes[&piece[0]] = len(piece)
			}
		}
	}
	held := 0
	for _, size := range sizes {
		held += size
	}
	if held > 5*large {
		t.Errorf("the queues hold %d bytes for %d", held, 4*large)
	}
}

func TestWhatNodesHaveInCommonCrossesALinkOnce(t *testing.T) {
	changes, apps := []kvs.Pair{{Key: "common"}}, []spec.App{{Args: []string{"common"}}}
	l := &Link{loop: idleLoop(t), types: testTypes}
	var broadcast Broadcast
	for node := range 5 {
		broadcast.Send(l, msg.Launch{Apps: apps, Ranks: []int{node}})
	}
	for node := range kvs.Version(5) {
		broadcast.Send(l, msg.FenceDone{Changes: changes, Seen: node})
		broadcast.Send(l, msg.FenceDone{})
	}
	if sent := bytes.Count(l.queue.tail.Bytes(), []byte("common")); sent != 2 {
		t.Errorf("two shared parts were sent %d times", sent)
	}
}
