package names_test

import (
	"slices"
	"testing"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/names"
	"github.com/muster/muster/kvs"
)

func ask(p *names.Publisher, op msg.Op, service, port string) string {
	answer := p.Serve(msg.Request{Op: op, Pair: kvs.Pair{Key: service, Value: port}})
	return answer.Value + answer.Failure
}

func TestAllSeeANameAndOnlyItsPublisherRemovesIt(t *testing.T) {
	store := kvs.NewStore(1 << 10)
	table := names.NewTable(store)
	owner, other := table.NewPublisher(), table.NewPublisher()
	got := []string{
		ask(owner, msg.OpPublish, "a", "1"),
		ask(owner, msg.OpPublish, "b", "2"),
		ask(other, msg.OpPublish, "a", "3"),
		ask(other, msg.OpUnpublish, "a", ""),
		ask(other, msg.OpLookup, "a", ""),
		ask(owner, msg.OpUnpublish, "a", ""),
		ask(other, msg.OpLookup, "a", ""),
		ask(other, msg.OpPublish, "large", string(make([]byte, 1<<10))),
	}
	if want := []string{"", "", msg.ServiceTaken, msg.NoService, "1", "", msg.NoService, "store_full"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	other.Close()
	if left := table.Services(); !slices.Equal(left, []string{"b"}) {
		t.Errorf("%q are published", left)
	}
	owner.Close()
	if store.Size() != 0 {
		t.Errorf("%d bytes are left", store.Size())
	}
}
