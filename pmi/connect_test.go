package pmi_test

import (
	"io"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/pmi"
)

func TestBadEnvironment(t *testing.T) {
	file, err := os.Open(os.DevNull)
	check(t, err)
	defer file.Close()
	for _, c := range []struct{ name, value, want string }{
		{"PMI_FD", "three", `PMI_FD is "three"`},
		{"PMI_FD", "-1", "not an open socket"},
		{"PMI_FD", strconv.Itoa(int(file.Fd())), "not an open socket"},
		{"PMI_RANK", "", `PMI_RANK is ""`},
		{"PMI_RANK", "2", "no rank 2 in a group of 2"},
		{"PMI_SIZE", "0", "no rank 0 in a group of 0"},
	} {
		newScript(t)
		t.Setenv(c.name, c.value)
		startInit(t, new(*pmi.Client)).endsSaying(c.want)
	}
}

func TestOneClientAtATime(t *testing.T) {
	s := newScript(t)
	first := s.client(asMuster)
	startInit(t, new(*pmi.Client)).endsSaying("has a client already")
	s.finalize(first)
	s.finalize(s.client(asMuster))
}

func TestInheritedSocketKeepsItsFlags(t *testing.T) {
	for _, nonblocking := range []bool{false, true} {
		s := newScript(t)
		check(t, unix.SetNonblock(s.clientFD, nonblocking))
		unchanged := func() {
			flags, err := unix.FcntlInt(uintptr(s.clientFD), unix.F_GETFL, 0)
			if err != nil || (flags&unix.O_NONBLOCK != 0) != nonblocking {
				t.Errorf("non-blocking was %t; the flags are now %#x, %v", nonblocking, flags, err)
			}
		}
		client := s.client(asMuster)
		unchanged()
		s.finalize(client)
		unchanged()
	}
}

// listen makes a port of the test's own the process's PMI_PORT, and returns a function that takes the next caller.
func listen(t *testing.T) func() *script {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	check(t, listener.SetDeadline(time.Now().Add(testenv.Patience)))
	t.Setenv("PMI_PORT", listener.Addr().String())
	t.Setenv("PMI_ID", "4711")
	return func() *script {
		conn, err := listener.Accept()
		check(t, err)
		return scriptOn(t, conn)
	}
}

func TestPortTurnsTheTicketDown(t *testing.T) {
	accept := listen(t)
	for range 2 { // a failure must not keep the ticket claimed
		init := startInit(t, new(*pmi.Client))
		s := accept()
		s.expect("cmd=initack pmiid=4711")
		s.conn.Close()
		init.endsSaying("closed the connection")
	}
}

func TestSessionOnAPortLeavesNothingBehind(t *testing.T) {
	accept := listen(t)
	descriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		check(t, err)
		return len(open)
	}
	before := descriptors()

	var client *pmi.Client
	init := startInit(t, &client)
	s := accept()
	s.answer("cmd=initack pmiid=4711", "cmd=initack\ncmd=set size=5\ncmd=set rank=3\ncmd=set debug=0")
	s.greet(asMuster)
	init.ends(nil)
	if client.Rank() != 3 || client.Size() != 5 {
		t.Errorf("rank %d of %d, want 3 of 5", client.Rank(), client.Size())
	}
	barrier := start(t, client.Barrier)
	s.expect("cmd=barrier_in")
	barrier.abandon()
	start(t, client.Finalize).abandon()
	_, err := io.ReadAll(s.reader)
	check(t, err)
	s.conn.Close()

	if after := descriptors(); after != before {
		t.Errorf("%d descriptors are open, want %d", after, before)
	}
	stacks := make([]byte, 1<<20)
	for deadline := time.Now().Add(testenv.Patience); ; runtime.Gosched() { // a goroutine's end is no event to wait for
		all := string(stacks[:runtime.Stack(stacks, true)])
		if !strings.Contains(all, "muster/pmi.") {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("a goroutine is left:\n%s", all)
		}
	}
}
