package run

import (
	"bytes"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/kvs"
)

// An echo is a stream that gives back what is written to it, and keeps a copy.
type echo struct {
	written bytes.Buffer
	pieces  chan []byte
	unread  []byte
}

func (e *echo) Write(data []byte) (int, error) {
	e.written.Write(data)
	e.pieces <- bytes.Clone(data)
	return len(data), nil
}

func (e *echo) Read(buffer []byte) (int, error) {
	if len(e.unread) == 0 {
		if e.unread = <-e.pieces; e.unread == nil {
			return 0, io.EOF
		}
	}
	n := copy(buffer, e.unread)
	e.unread = e.unread[n:]
	return n, nil
}

func (e *echo) Close() error {
	close(e.pieces)
	return nil
}

type handlerFunc func(message any)

func (h handlerFunc) Received(message any) { h(message) }
func (handlerFunc) Closed(error)           {}

func TestWhatNodesHaveInCommonCrossesATrunkOnce(t *testing.T) {
	loop, err := ioloop.New()
	if err != nil {
		t.Fatal(err)
	}
	defer loop.Close()
	stream := &echo{pieces: make(chan []byte, 16)}
	l, err := link.Open(stream)
	if err != nil {
		t.Fatal(err)
	}
	first, second := []kvs.Pair{{Key: "first-key"}}, []kvs.Pair{{Key: "second-key"}}
	blobs := []byte("blob-key")
	apps := []spec.App{{Args: []string{"app-key"}}}
	launch := func(rank int, nodeMap string) msg.Launch {
		return msg.Launch{Ranks: []int{rank}, Apps: apps, Map: nodeMap, Facts: first, Preput: second}
	}
	want := []routed{
		{0, launch(0, "map-key")}, {4, launch(1, "map-key")}, {5, launch(2, "other")},
		{0, msg.FenceDone{Changes: first, Seen: 1}}, {0, msg.Credit{Bytes: 1}}, {4, msg.FenceDone{}},
		{5, msg.FenceDone{Changes: first, Seen: 2}}, {5, msg.FenceDone{Changes: second}}, {0, msg.FenceDone{Changes: second}},
		{0, msg.FenceDone{Blobs: blobs}}, {5, msg.FenceDone{Blobs: blobs}},
	}
	var got []routed
	both := &trunk{Link: l, broadcast: new(link.Broadcast)}
	l.Attach(loop, handlerFunc(func(received any) {
		if node, message := both.receive(received); message != nil {
			got = append(got, routed{node, message})
		}
		if len(got) == len(want) {
			l.Abort()
			loop.Stop()
		}
	}))
	for _, r := range want {
		both.send(r.node, r.message)
	}
	if err := loop.Run(); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(routed{})); diff != "" {
		t.Error(diff)
	}
	if sent := bytes.Count(stream.written.Bytes(), []byte("-key")); sent != 4+3+3 {
		t.Errorf("the 7 keys of two launches and the 3 of the fences were sent %d times", sent)
	}
}
