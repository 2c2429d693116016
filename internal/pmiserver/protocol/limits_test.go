package protocol_test

import (
	"fmt"
	"strings"
	"testing"
)

func (s *stage) last() string { return s.lines[len(s.lines)-1] }

func TestLimitsOfARequest(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	hugeSpawn := ""
	for block := 1; block <= 200; block++ {
		hugeSpawn += fmt.Sprintf("mcmd=spawn\nnprocs=1\nexecname=%s\ntotspawns=200\nspawnssofar=%d\nendcmd\n", x(100<<10), block)
	}
	for _, c := range []struct{ name, request, want string }{
		{"the longest pair", "cmd=put kvsname=own key=" + x(1024) + " value=" + x(65536) + "\n", "0< cmd=put_result rc=0"},
		{"a longer key", "cmd=put kvsname=own key=" + x(1025) + " value=v\n", "0< cmd=put_result rc=-1 msg=key_too_long"},
		{"a longer value", "cmd=put kvsname=own key=k value=" + x(65537) + "\n", "0< cmd=put_result rc=-1 msg=value_too_long"},
		{"an endless line", x(1 << 20), "job< rank 0 violates: a PMI line is longer than the limit of 128 KiB"},
		{"an endless line in a barrier", "cmd=barrier_in\n" + x(1<<20), "job< rank 0 violates: a PMI line is longer than the limit of 128 KiB"},
		{"a huge spawn", hugeSpawn, "0< cmd=spawn_result rc=1 msg=spawn_is_larger_than_16_MiB"},
	} {
		s := newStage(t)
		s.conn(0).feed(c.request)
		if len(s.lines) != 1 || s.last() != c.want {
			t.Errorf("%s: got %.200q, want %q", c.name, s.lines, c.want)
		}
	}
}

func TestRequestsBehindABarrierArePushedBackOnAndThenServed(t *testing.T) {
	s := newStage(t)
	c := s.conn(0)
	c.feed("cmd=barrier_in\n")
	queued := 0
	for ; !c.paused; queued++ {
		c.feed("cmd=get_appnum\n")
		if len(c.input) > 1<<20 {
			t.Fatal("the connection is still being read")
		}
	}
	s.conn(2).feed("cmd=barrier_in\n")
	s.obey("fence")
	if got := strings.Count(strings.Join(s.lines, "\n"), "cmd=appnum"); got != queued || c.paused {
		t.Errorf("%d of %d requests were answered; paused: %v", got, queued, c.paused)
	}
}

func TestPutAndGetAllocateOnlyWhatTheyStore(t *testing.T) {
	c := newStage(t).conn(0)
	c.write = func([]byte) {}
	key := strings.Repeat("k", 60)
	c.session.AllowFrames()
	for _, request := range []struct {
		line        string
		allocations float64
	}{
		{"cmd=put kvsname=own key=" + key + " value=" + strings.Repeat("v", 500) + "\n", 1},
		{"cmd=get kvsname=own key=" + key + "\n", 0},
		{"cmd=get kvsname=own key=absent\n", 0},
		{"    26cmd=kvs-put;key=k;value=v;", 1},
		{"    25cmd=kvs-get;jobid=;key=k;", 0},
	} {
		data := []byte(request.line)
		if got := testing.AllocsPerRun(100, func() { c.session.Received(data) }); got != request.allocations {
			t.Errorf("%.30s: %v allocations, want %v", request.line, got, request.allocations)
		}
	}
}

func TestTaggedRequestsAreBounded(t *testing.T) {
	s := newStage(t)
	for tag := range 1025 {
		s.conn(0).feed(fmt.Sprintf("cmd=barrier_in group=WORLD:%d\n", tag))
	}
	if want := "0< cmd=barrier_out rc=-1 msg=too_many_pending_requests tag=1024"; len(s.lines) != 1 || s.last() != want {
		t.Errorf("got %.200q", s.lines)
	}
}

func TestOpenBarriersAreBounded(t *testing.T) {
	const nameBytes = 100 << 10
	s := newStage(t)
	opened := 0
	for ; len(s.lines) == 0; opened++ {
		s.conn(0).feed(fmt.Sprintf("cmd=barrier_in group=WORLD:%0*d\n", nameBytes-len("WORLD:"), opened))
	}
	if want := 64<<20/(nameBytes+512) + 1; opened < want || opened > want+1 || !strings.Contains(s.last(), "rc=-1 msg=too_many_open_barriers") {
		t.Errorf("barrier %d got %.200q, want a refusal of barrier %d", opened, s.last(), want)
	}
}

func TestPMI1DoesNotGetAValueWithALineFeed(t *testing.T) {
	s := newStage(t)
	s.conn(0).feed("cmd=init pmi_version=2\n28    cmd=kvs-put;key=k;value=a\nb;cmd=get kvsname=own key=k\n")
	if want := "0< cmd=get_result rc=-1 msg=value_has_a_line_feed"; s.last() != want {
		t.Errorf("got %q", s.lines)
	}
}
