package pmix

import (
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/msg"
)

// libpmix says nothing of a fence until all of its members here are in it, and nothing at all if it has no others. So the
// relay watches each connection for a fence that has had no reply. It knows those of a rank's whole group, which is what
// Open MPI waits in during MPI_Init and MPI_Finalize.

// fenceWatchers has a watcher for each open connection. The zero value is empty. It is safe for concurrent use.
type fenceWatchers struct {
	mutex sync.Mutex
	all   map[*fenceWatcher]bool
}

func (ws *fenceWatchers) add() *fenceWatcher {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	if ws.all == nil {
		ws.all = map[*fenceWatcher]bool{}
	}
	w := new(fenceWatcher)
	ws.all[w] = true
	return w
}

func (ws *fenceWatchers) remove(w *fenceWatcher) {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	delete(ws.all, w)
}

// waits has an entry for each group that has ranks in its fence.
func (ws *fenceWatchers) waits(now time.Time) []msg.Wait {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	byGroup := map[int]msg.Wait{}
	for w := range ws.all {
		proc, since := w.waiting()
		if since.IsZero() {
			continue
		}
		if _, isKnown := byGroup[proc.Group]; !isKnown {
			id := msg.BarrierID{Service: msg.PMIx, Group: proc.Group, Name: BarrierName(FenceKind, []msg.Party{{Group: proc.Group}})}
			byGroup[proc.Group] = msg.Wait{Barrier: msg.Barrier{BarrierID: id}, Waited: map[int]time.Duration{}}
		}
		byGroup[proc.Group].Waited[proc.Rank] = now.Sub(since)
	}
	return slices.Collect(maps.Values(byGroup))
}

// A fenceWatcher knows whether the rank of one connection is in its group's fence. It is safe for concurrent use.
type fenceWatcher struct {
	mutex      sync.Mutex
	hasGreeted bool
	namespace  string // is empty unless the greeting has been understood
	proc       msg.Proc
	tag        uint32    // of the fence
	since      time.Time // is zero unless the fence awaits its reply
}

func (w *fenceWatcher) tapRank(conn io.ReadWriteCloser) io.ReadWriteCloser {
	return &tap{ReadWriteCloser: conn, show: w.requested, order: binary.NativeEndian}
}

func (w *fenceWatcher) tapHelper(conn io.ReadWriteCloser) io.ReadWriteCloser {
	return &tap{ReadWriteCloser: conn, show: w.replied, order: binary.BigEndian, skipped: acceptanceSize}
}

func (w *fenceWatcher) requested(tag uint32, body []byte) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	switch {
	case !w.hasGreeted:
		w.hasGreeted = true
		w.namespace, w.proc.Rank = clientOf(body)
		_, w.proc.Group = ParseNamespace(w.namespace)
	case w.namespace != "" && isFenceOfAll(body, w.namespace):
		w.tag, w.since = tag, time.Now()
	}
}

func (w *fenceWatcher) replied(tag uint32, _ []byte) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if tag == w.tag {
		w.since = time.Time{}
	}
}

func (w *fenceWatcher) waiting() (proc msg.Proc, since time.Time) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.proc, w.since
}

// clientOf reads a greeting. That has the name of a security module, a credential after its length, the kind of caller,
// and for a plain client its namespace and rank. For any other greeting, the namespace is empty.
func clientOf(greeting []byte) (namespace string, rank int) {
	const numberSize, plainClient = 4, 0
	_, rest, _ := bytes.Cut(greeting, []byte{0})
	if len(rest) < numberSize {
		return "", 0
	}
	kindAt := numberSize + int(binary.BigEndian.Uint32(rest))
	if len(rest) <= kindAt || rest[kindAt] != plainClient {
		return "", 0
	}
	name, rest, _ := bytes.Cut(rest[kindAt+1:], []byte{0})
	if len(rest) < numberSize {
		return "", 0
	}
	return string(name), int(binary.BigEndian.Uint32(rest))
}

// fenceFormats say how the request for a fence of one whole namespace starts. The command and the number of processes
// each follow a count of 1, and so does the one process: the length of its namespace, that name, and the wildcard rank.
var fenceFormats = []struct {
	start        string
	appendLength func(to []byte, length int) []byte
	wildcard     string
}{
	{ // up to PMIx 3
		"\x00\x00\x00\x01\x03" + "\x00\x00\x00\x01\x00\x0f\x00\x00\x00\x00\x00\x00\x00\x01" + "\x00\x00\x00\x01",
		func(to []byte, length int) []byte { return binary.BigEndian.AppendUint32(to, uint32(length)) },
		"\xff\xff\xff\xfe",
	},
	{ // from PMIx 4 on, which packs its numbers
		"\x02\x03" + "\x02\x01" + "\x02",
		func(to []byte, length int) []byte { return binary.AppendVarint(to, int64(length)) },
		"\xfe\xff\xff\xff\x0f",
	},
}

func isFenceOfAll(request []byte, namespace string) bool {
	for _, format := range fenceFormats {
		if rest, isFence := bytes.CutPrefix(request, []byte(format.start)); isFence {
			process := append(format.appendLength(nil, len(namespace)+1), namespace+"\x00"+format.wildcard...)
			return bytes.HasPrefix(rest, process)
		}
	}
	return false
}
