package pmi_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/muster/muster/internal/snapshot"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/pmi"
)

// FuzzReplies has a server send fixed text, whatever it is asked, and hang up. Each call must end, and invent nothing.
func FuzzReplies(f *testing.F) {
	const (
		facts = "cmd=appnum appnum=0\ncmd=my_kvsname kvsname=job\ncmd=get_result rc=0 value=a b found=TRUE\ncmd=lookup_result port=p rc=0\n"
		put   = "cmd=put_result rc=0\n"
		miss  = "cmd=get_result rc=-1 msg=key_not_found\n"
		fence = "cmd=barrier_out rc=0 kept=0 added=0\n"
		share = put + fence + "cmd=get_result rc=0 value=0.0.2:aG\ncmd=get_result rc=0 value=k\n"
	)
	f.Add("cmd=response_to_init rc=0 muster=1\n" + facts + "cmd=get_result rc=0 value=(vector,(0,2,1))\n" + miss + miss + put + share +
		"cmd=getbyidx_results rc=0 key=k val=v\ncmd=getbyidx_results rc=-1 reason=no_more_keyvals\ncmd=finalize_ack\n")
	f.Add("cmd=response_to_init\ncmd=maxes keylen_max=64 vallen_max=64\n" + facts + "cmd=get_result rc=-1\n" + share + "cmd=error rc=1 msg=no\n")
	f.Fuzz(func(t *testing.T, replies string) {
		s := newScript(t)
		t.Cleanup(pmi.ForgetInterrupted)
		go func() { _, _ = io.Copy(io.Discard, s.conn) }() // both end when the test closes the socket
		go func() {
			_, _ = io.WriteString(s.conn, replies)
			_ = s.conn.(*net.UnixConn).CloseWrite()
		}()
		ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
		defer cancel()
		check := func(value string, err error) {
			t.Helper()
			if err != nil && (!strings.HasPrefix(err.Error(), "pmi: ") || errors.Is(err, context.DeadlineExceeded)) {
				t.Errorf("the error is %q", err)
			} else if err == nil && value != "" && (!strings.Contains(replies, "="+value) || strings.Contains(value, "\n")) {
				t.Errorf("%q is the value of no field", value)
			}
		}
		client, err := pmi.Init(ctx)
		check("", err)
		if err != nil {
			return
		}
		check(client.Get(ctx, "k"))
		check(client.Lookup(ctx, "service"))
		nodes, mapErr := client.NodeMap(ctx)
		check("", client.Put(ctx, "k", "v"))
		shares, gatherErr := client.Allgather(ctx, []byte("own"))
		if (mapErr == nil && nodes.Size() != 2) || (gatherErr == nil && (len(shares) != 2 || string(shares[0]) != "own")) {
			t.Errorf("two ranks have the map %v and the shares %q", nodes, shares)
		}
		check("", mapErr)
		check("", gatherErr)
		check("", client.GroupSpace().Walk(ctx, func(key, value string) error {
			check(key, nil)
			check(value, nil)
			return nil
		}))
		check("", client.Finalize(ctx))
	})
}

// FuzzSnapshot passes one segment with a barrier. A key comes from it if all is valid, and else from the server.
func FuzzSnapshot(f *testing.F) {
	f.Add(encode("a", "bc", "k", ""), "a", 0, 1)
	f.Add(encode("k", "v")[:50], "k", 0, 1)
	f.Add(encode("k", "v"), "k", 1, -1)
	f.Fuzz(func(t *testing.T, data []byte, key string, kept, added int) {
		if key == "" || len(key) > 1<<10 || strings.ContainsAny(key, " \n\x00") {
			t.Skip()
		}
		s := newScript(t)
		client := s.client(asMuster)
		s.barrier(client, fmt.Sprintf("kept=%d added=%d", kept, added), s.memfd(data, allSeals))
		var value []byte
		var isShared bool
		if segment, err := snapshot.Open(data); err == nil && kept == 0 && added == 1 {
			value, isShared = segment.Get(key)
		}
		if isShared {
			s.knows(client, key, string(value))
		} else {
			s.asks(client, key)
		}
		s.finalize(client)
		s.holds(0)
	})
}
