package link

import (
	"bytes"
	"reflect"
	"slices"
	"sync"
	"time"
	"unsafe"
)

// A Broadcast sends messages that have a large part in common, such as a fence's changes, on the links of one loop.
// That part grows with the job, so a copy for each node would take quadratic time and memory. A Broadcast encodes it
// once, has all links queue the same bytes, and leaves it out on a link whose last shared part it was.
//
// A message marks the strings and slices of that part with the tag `link:"shared"`. They are known by their addresses, so
// they must not change once sent. The zero value is ready for use.
type Broadcast struct {
	parts []*sharedPart // parts have been encoded lately, the newest last.
}

const (
	// keptParts is enough, since messages with the same part mostly follow each other.
	keptParts = 8
	// keepTime spans the turns of the loop in which an agent gets the messages of one fence, to pass them on.
	keepTime = time.Second
)

// A sharedPart is the shared fields of a message.
type sharedPart struct {
	identity
	frame []byte
}

// An identity tells the shared fields of one message from another's, without a look at their contents.
type identity struct {
	kind  reflect.Type
	spans []span
}

// A span is the memory of a string or a slice. The pointer keeps that memory from being used for another.
type span struct {
	start  unsafe.Pointer
	length int
}

func (id identity) equals(other identity) bool {
	return id.kind == other.kind && slices.Equal(id.spans, other.spans)
}

func (id identity) isEmpty() bool {
	return !slices.ContainsFunc(id.spans, func(s span) bool { return s.length > 0 })
}

// Send is [Link.Send], and the peer's handler cannot tell them apart.
func (b *Broadcast) Send(l *Link, message any) {
	whole := reflect.ValueOf(message)
	id := identityOf(whole)
	if id.isEmpty() {
		l.Send(message)
		return
	}
	if !l.maySend(message) {
		return
	}
	l.openQueue()
	if !l.lastShared.equals(id) {
		l.lastShared = id
		l.queue.share(b.frameOf(l, id, whole))
	}
	rest := reflect.New(id.kind).Elem()
	rest.Set(whole)
	copySharedFields(rest, reflect.Zero(id.kind))
	encode(&l.queue.tail, restMark, rest.Interface())
}

func (b *Broadcast) frameOf(l *Link, id identity, whole reflect.Value) []byte {
	for _, part := range b.parts {
		if part.equals(id) {
			return part.frame
		}
	}
	if b.parts == nil {
		l.loop.After(keepTime, func() { b.parts = nil })
	}
	shared := reflect.New(id.kind).Elem()
	copySharedFields(shared, whole)
	var frame bytes.Buffer
	encode(&frame, sharedMark, shared.Interface())
	b.parts = slices.Delete(b.parts, 0, max(0, len(b.parts)+1-keptParts))
	b.parts = append(b.parts, &sharedPart{id, frame.Bytes()})
	return frame.Bytes()
}

func identityOf(message reflect.Value) identity {
	id := identity{kind: message.Type()}
	for _, index := range sharedFields(id.kind) {
		var s span
		if field := message.FieldByIndex(index); field.Len() > 0 {
			s = span{field.UnsafePointer(), field.Len()}
		}
		id.spans = append(id.spans, s)
	}
	return id
}

func copySharedFields(to, from reflect.Value) {
	for _, index := range sharedFields(to.Type()) {
		to.FieldByIndex(index).Set(from.FieldByIndex(index))
	}
}

// sharedFieldsByType caches sharedFields, which the readers of all links call.
var sharedFieldsByType sync.Map

// sharedFields returns the indexes of a message's fields that have the tag.
func sharedFields(kind reflect.Type) [][]int {
	if known, found := sharedFieldsByType.Load(kind); found {
		return known.([][]int)
	}
	var indexes [][]int
	for _, field := range reflect.VisibleFields(kind) {
		if field.Tag.Get("link") == "shared" {
			indexes = append(indexes, field.Index)
		}
	}
	sharedFieldsByType.Store(kind, indexes)
	return indexes
}
