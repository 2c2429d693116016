package names

import (
	"testing"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

func TestTwoJobsMeetAtAPortUntilItsJobEnds(t *testing.T) {
	table := NewTable(kvs.NewStore(1 << 20))
	server, client := table.NewPublisher(), table.NewPublisher()
	ask := func(p *Publisher, op msg.Op, service, wantFailure string) {
		t.Helper()
		if got := p.Serve(msg.Request{Op: op, Pair: kvs.Pair{Key: service, Value: ReadOnce}}).Failure; got != wantFailure {
			t.Errorf("%s: got %q, want %q", service, got, wantFailure)
		}
	}
	for range 2 {
		ask(server, msg.OpPublish, "a:1:accept", "")
		ask(client, msg.OpLookup, "a:1:accept", "")
		ask(client, msg.OpLookup, "a:1:accept", msg.NoService)
	}
	server.ClosePorts()
	ask(client, msg.OpLookup, "a:1:accept", msg.PeerGone)
	ask(client, msg.OpLookup, "a:12:accept", msg.NoService)
}
