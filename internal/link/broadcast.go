package link

import (
	"reflect"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// A Broadcast sends on links of one loop, and encodes only once what a job tells all of its nodes: a fence's changes
// and blobs, a launch's apps, and the node map. These grow with the job, so a copy for each link would take quadratic memory.
//
// It knows slices by their address, so they must not change once sent. The zero value is ready for use.
type Broadcast struct {
	encoded map[identity][]byte // until the loop's next turn
}

// An identity tells the common part of one message from another's.
type identity struct {
	pairs              span[kvs.Pair]
	blobs              span[byte]
	apps               span[spec.App]
	nodeMap, hostNames string
	kind               reflect.Type
}

type span[T any] struct {
	first  *T
	length int
}

func spanOf[T any](s []T) span[T] {
	if len(s) == 0 {
		return span[T]{}
	}
	return span[T]{&s[0], len(s)}
}

// The fields that nodes have in common, and the rest of each message. An outer field hides the embedded one of its name.
type (
	commonFence struct {
		Changes []kvs.Pair
		Blobs   []byte
	}
	ownFence struct {
		msg.FenceDone
		Changes, Blobs *struct{} `cbor:",omitempty"`
	}
	commonLaunch struct {
		commonMap
		Apps []spec.App
	}
	ownLaunch struct {
		msg.Launch
		Map, HostNames, Facts, Apps *struct{} `cbor:",omitempty"`
	}
	commonMap struct {
		Map, HostNames string
		Facts          []kvs.Pair
	}
	ownMap struct {
		msg.Mapped
		Map, HostNames, Facts *struct{} `cbor:",omitempty"`
	}
)

// Send is [Link.Send], and the peer cannot tell them apart.
func (b *Broadcast) Send(l *Link, message any) {
	var own, common any
	var id identity
	switch m := message.(type) {
	case msg.FenceDone:
		own, common, id = ownFence{FenceDone: m}, commonFence{m.Changes, m.Blobs}, identity{pairs: spanOf(m.Changes), blobs: spanOf(m.Blobs)}
	case msg.Launch:
		own, common = ownLaunch{Launch: m}, commonLaunch{commonMap{m.Map, m.HostNames, m.Facts}, m.Apps}
		id = identity{pairs: spanOf(m.Facts), apps: spanOf(m.Apps), nodeMap: m.Map, hostNames: m.HostNames}
	case msg.Mapped:
		own, common, id = ownMap{Mapped: m}, commonMap{m.Map, m.HostNames, m.Facts}, identity{pairs: spanOf(m.Facts), nodeMap: m.Map, hostNames: m.HostNames}
	}
	if id == (identity{}) {
		l.Send(message)
		return
	}
	if !l.prepare() {
		return
	}
	if b.encoded == nil {
		b.encoded = map[identity][]byte{}
		l.loop.Defer(func() { b.encoded = nil })
	}
	if id.kind = reflect.TypeOf(message); b.encoded[id] == nil {
		b.encoded[id] = encodeFields(common)
	}
	l.queue.share(encodeSplit(&l.queue.tail, message, own, b.encoded[id]))
}
