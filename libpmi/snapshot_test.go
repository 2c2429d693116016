package libpmi_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/snapshot"
	"github.com/muster/muster/kvs"
)

// segment takes pairs such as "k=v".
func segment(pairs ...string) []byte {
	var list []kvs.Pair
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		list = append(list, kvs.Pair{Key: key, Value: value})
	}
	return snapshot.Encode(list)
}

func barrier(fields string, segments ...[]byte) step {
	s := say("cmd=barrier_in snapshot=1", "cmd=barrier_out rc=0 tag=0 "+fields)
	s.segments = segments
	return s
}

var getFromServer = say(getLine, "cmd=get_result rc=0 value=wire")

func TestSegmentsStackUpAndAreReplaced(t *testing.T) {
	trickled := barrier("kept=1 added=1", segment("k=third"))
	trickled.trickle = true
	script{
		steps: asMuster(
			barrier("kept=0 added=2", segment("k=first", "old=kept"), segment("k=second")),
			trickled,
			barrier("kept=1 added=0"),
			barrier(""), getFromServer,
			barrier("kept=0 added=1", segment("other=x")), getFromServer,
		),
		calls: "init barrier get:k get:old barrier get:k barrier get:k barrier get:k barrier get:k",
		want:  "0 0 second kept 0 third 0 first 0 wire 0 wire",
	}.check(t)
}

func TestPutsAreBatchedAndShadowTheSnapshotUntilABarrier(t *testing.T) {
	script{
		steps: asMuster(
			barrier("kept=0 added=1", segment("k=old")),
			say("cmd=put kvsname=s key=k value=own\ncmd=put kvsname=s key=j value=own", "cmd=put_result rc=0\ncmd=put_result rc=0"),
			barrier("kept=0 added=1", segment("k=winner")),
		),
		calls: "init barrier put:k put:j put:k get:k commit get:k barrier get:k", want: "0 0 0 0 0 own 0 own 0 winner",
	}.check(t)
}

func TestARefusedPutFailsTheBarrierButDoesNotKeepTheRankOut(t *testing.T) {
	script{
		steps: asMuster(
			say("cmd=put kvsname=s key=k value=own\ncmd=put kvsname=s key=j value=own", "cmd=put_result rc=-1 msg=store_full\ncmd=put_result rc=0"),
			barrier("kept=0 added=1", segment("j=own")),
			say(getLine, "cmd=get_result rc=-1 msg=key_not_found"),
		),
		calls: "init put:k put:j barrier get:k get:j", want: "0 0 0 2 -1 own",
	}.check(t)
}

func TestFinalizeSendsTheBatch(t *testing.T) {
	script{
		steps: asMuster(say("cmd=put kvsname=s key=k value=own", "cmd=put_result rc=0"), say("cmd=finalize", "cmd=finalize_ack rc=0")),
		calls: "init put:k finalize", want: "0 0 0",
	}.check(t)
}

// withNumber returns a segment with one of its numbers changed.
func withNumber(segment []byte, offset int, number uint32) []byte {
	changed := slices.Clone(segment)
	binary.LittleEndian.PutUint32(changed[offset:], number)
	return changed
}

func TestASnapshotThatCannotBeUsedIsGivenUp(t *testing.T) {
	good := segment("k=mapped")
	unsealed := barrier("kept=1 added=1", good)
	unsealed.unsealed = true
	for name, bad := range map[string]step{
		"an empty file":     barrier("kept=1 added=1", nil),
		"no magic":          barrier("kept=1 added=1", withNumber(good, 0, 0)),
		"a later version":   barrier("kept=1 added=1", withNumber(good, 8, 2)),
		"no slots":          barrier("kept=1 added=1", withNumber(good, 12, 0)),
		"too many slots":    barrier("kept=1 added=1", withNumber(good, 12, 1<<31)),
		"no seal":           unsealed,
		"no descriptor":     barrier("kept=1 added=1"),
		"more than it has":  barrier("kept=2 added=1", good),
		"a negative count":  barrier("kept=1 added=-1", good),
		"too many segments": barrier("kept=1 added=32", slices.Repeat([][]byte{good}, 32)...),
		"too many at once":  barrier("kept=0 added=40", slices.Repeat([][]byte{good}, 40)...),
	} {
		t.Run(name, script{
			steps: asMuster(barrier("kept=0 added=1", good), bad, getFromServer, say("cmd=barrier_in", "cmd=barrier_out rc=0 tag=0")),
			calls: "init barrier get:k barrier get:k barrier", want: "0 0 mapped 0 wire 0",
		}.check)
	}
}

func TestADamagedRecordIsAMiss(t *testing.T) {
	const header, slot = 16, 8
	good := segment("k=mapped")
	record := len(good) - len("kmapped") - 8
	wild, full := good, good
	for offset := header + 4; offset < record; offset += slot {
		wild = withNumber(wild, offset, uint32(len(good)-1))
		full = withNumber(withNumber(full, offset, uint32(record)), offset-4, 0)
	}
	for name, damaged := range map[string][]byte{
		"an offset at the end": wild,
		"no empty slot":        full,
		"a long key":           withNumber(good, record, 1<<32-1),
		"a long value":         withNumber(good, record+4, 1<<32-1),
		"cut short":            good[:len(good)-1],
	} {
		t.Run(name, script{
			steps: asMuster(barrier("kept=0 added=1", damaged), getFromServer),
			calls: "init barrier get:k", want: "0 0 wire",
		}.check)
	}
}
