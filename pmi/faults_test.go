package pmi_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/pmi"
)

func TestDeadServerFailsEveryCall(t *testing.T) {
	s := newScript(t)
	client := s.client(asMuster)
	barrier := start(t, client.Barrier)
	s.expect("cmd=barrier_in")
	get := startGet(t, client, "k", "")
	s.conn.Close()
	barrier.endsSaying("closed the connection")
	get.endsSaying("closed the connection")
	start(t, client.Finalize).endsSaying("closed the connection")
}

func TestOddRepliesToGet(t *testing.T) {
	for _, c := range []struct {
		reply, want string
		usable      bool
	}{
		{"cmd=get_result rc=0", "lacks value", true},
		{"cmd=get_result rc=-1 msg=out_of_order", "out of order", true},
		{"cmd=get_result rc=1", "not found", true},
		{"cmd=get_result rc=-1 msg=key_k_not_found value=unknown", "not found", true},
		{"cmd=error rc=-1 msg=unknown_command", "unknown command", true},
		{"cmd=put_result rc=0", `"put_result" where get_result was due`, false},
		{"gibberish", "where get_result was due", false},
		{strings.Repeat("x", 128<<10), "limit of 128 KiB", false},
	} {
		s := newScript(t)
		client := s.client(asAnother)
		get := startGet(t, client, "k", "")
		s.answer("cmd=get", c.reply)
		get.endsSaying(c.want)
		get = startGet(t, client, "k", "v")
		if c.usable {
			s.answer("cmd=get", "cmd=get_result rc=0 value=v found=TRUE")
			get.ends(nil)
		} else {
			get.endsSaying(c.want)
		}
	}
}

func TestUnusableLimits(t *testing.T) {
	for maxes, want := range map[string]string{
		"keylen_max=64 vallen_max=0":    "too small",
		"keylen_max=64 vallen_max=many": "no number",
		"vallen_max=1024":               "lacks keylen_max",
	} {
		s := newScript(t)
		init := startInit(t, new(*pmi.Client))
		s.answer("cmd=init", "cmd=response_to_init rc=0")
		s.answer("cmd=get_maxes", "cmd=maxes "+maxes)
		init.endsSaying(want)
	}
}

func TestBadTextIsNeverSent(t *testing.T) {
	for _, muster := range []bool{asMuster, asAnother} {
		s := newScript(t)
		c, ctx := s.client(muster), t.Context()
		spawn := func(p pmi.Program) error { return c.Spawn(ctx, []pmi.Program{p}, nil) }
		withArgs := func(args ...string) error { return spawn(pmi.Program{Name: "a", Count: 1, Args: args}) }
		says(t, c.Put(ctx, "", "v"), "key is empty")
		says(t, c.Put(ctx, "a b", "v"), "key holds ' '")
		says(t, c.Put(ctx, "k", "a\ncmd=abort"), `value holds '\n'`)
		says(t, c.Put(ctx, "k", "a\x00"), `value holds '\x00'`)
		says(t, c.Put(ctx, strings.Repeat("k", 1025), "v"), "key has 1025 bytes")
		says(t, c.Put(ctx, "k", strings.Repeat("v", 65537)), "value has 65537 bytes")
		says(t, c.Put(ctx, "PMI_process_mapping", "v"), "reserved")
		startGet(t, c, "a\nb", "").endsSaying(`key holds '\n'`)
		says(t, c.Publish(ctx, "a port=b", "p"), "service holds")
		says(t, c.Publish(ctx, "s", ""), "port is empty")
		says(t, c.Unpublish(ctx, ""), "service is empty")
		says(t, c.Spawn(ctx, nil, nil), "no program")
		says(t, c.Spawn(ctx, []pmi.Program{{Name: "a", Count: 1}}, map[string]string{"a b": "v"}), "key holds ' '")
		says(t, spawn(pmi.Program{Count: 1}), "name is empty")
		says(t, spawn(pmi.Program{Name: "a"}), "at least 1")
		says(t, spawn(pmi.Program{Name: "a", Count: 1, Info: map[string]string{"wdir": "\n"}}), `info value holds '\n'`)
		says(t, withArgs("a\nb"), `argument holds '\n'`)
		says(t, withArgs(strings.Repeat("a", 128<<10)), "limit")
		says(t, withArgs(strings.Fields(strings.Repeat(strings.Repeat("a", 50_000)+" ", 90))...), "limit")
		if muster {
			says(t, c.OpenSpace("a b").Destroy(ctx), "name holds ' '")
		} else {
			says(t, c.Put(ctx, "k", strings.Repeat("v", 1024)), "limit is 1023")
			says(t, withArgs(""), "argument is empty")
			says(t, withArgs("endcmd"), "word of the spawn request")
			says(t, withArgs(strings.Fields(strings.Repeat("a ", 1000))...), "lines")
		}
		s.finalize(c)
	}
}

func TestRankThatCannotPutItsShareStillJoinsTheBarrier(t *testing.T) {
	s := newScript(t)
	client := s.client(asMuster)
	gather := func(ctx context.Context) error {
		_, err := client.Allgather(ctx, []byte("data"))
		return err
	}
	failing := start(t, gather)
	s.hasNoEarlierShares()
	s.answer("cmd=put", "cmd=put_result rc=-1 msg=store_full")
	s.answer("cmd=put kvsname=job key=muster-gather-0-0-0 value=0.0.0:", "cmd=put_result rc=0")
	s.answer("cmd=barrier_in", "cmd=barrier_out")
	failing.endsSaying("store full")

	// The same, seen from the other side.
	peer := start(t, gather)
	s.answer("cmd=put", "cmd=put_result rc=0")
	s.answer("cmd=barrier_in", "cmd=barrier_out")
	s.answer("cmd=get", "cmd=get_result rc=0 value=0.1.0:")
	peer.endsSaying("rank 1: that rank could not put it")
}

// hasNoEarlierShares answers what a client asks before its first Allgather.
func (s *script) hasNoEarlierShares() {
	s.answer("cmd=get kvsname=job key=muster-gather-0-0-0", "cmd=get_result rc=-1 msg=key_not_found")
	s.answer("cmd=get kvsname=job key=muster-gather-1-0-0", "cmd=get_result rc=-1 msg=key_not_found")
}

func TestHostNamesStandInForAMissingMap(t *testing.T) {
	host, err := os.Hostname()
	check(t, err)
	for _, c := range []struct {
		noMap, peer string
		nodes       int
	}{{"rc=-1 msg=key_not_found", host, 1}, {"rc=0 value=", "not-" + host, 2}} {
		s := newScript(t)
		client := s.client(asAnother)
		countNodes := func(ctx context.Context) error {
			m, err := client.NodeMap(ctx)
			if err == nil && m.Nodes() != c.nodes {
				return fmt.Errorf("got %v, want %d nodes", m, c.nodes)
			}
			return err
		}
		first := start(t, countNodes)
		s.answer("cmd=get kvsname=job key=PMI_process_mapping", "cmd=get_result "+c.noMap)
		s.answer("cmd=put", "cmd=put_result rc=0")
		s.answer("cmd=barrier_in", "cmd=barrier_out")
		s.answer("cmd=get", "cmd=get_result rc=0 value=0.0.1:"+base64.RawURLEncoding.EncodeToString([]byte(c.peer)))
		first.ends(nil)
		start(t, countNodes).ends(nil) // without a request
		s.finalize(client)
	}
}
