package pmi_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/pmi"
)

// A script is the server's end of a connection, played by the test. The client's calls run beside it, by start.
type script struct {
	t        *testing.T
	conn     net.Conn
	reader   *bufio.Reader
	clientFD int
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scriptOn(t *testing.T, conn net.Conn) *script {
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	return &script{t: t, conn: conn, reader: bufio.NewReader(conn)}
}

// newScript makes this process rank 0 of 2, on a socket pair.
func newScript(t *testing.T) *script {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	check(t, err)
	t.Cleanup(func() { unix.Close(ends[0]) })
	file := os.NewFile(uintptr(ends[1]), "server")
	defer file.Close()
	conn, err := net.FileConn(file)
	check(t, err)
	t.Setenv("PMI_FD", strconv.Itoa(ends[0]))
	t.Setenv("PMI_RANK", "0")
	t.Setenv("PMI_SIZE", "2")
	s := scriptOn(t, conn)
	s.clientFD = ends[0]
	return s
}

// expect reads a request that must start with prefix, and returns the rest of it.
func (s *script) expect(prefix string) string {
	s.t.Helper()
	line, err := s.reader.ReadString('\n')
	rest, found := strings.CutPrefix(strings.TrimSuffix(line, "\n"), prefix)
	if err != nil || !found {
		s.t.Fatalf("the client sent %.100q, %v; want %.100q", line, err, prefix)
	}
	return rest
}

func (s *script) send(text string) {
	s.t.Helper()
	_, err := fmt.Fprint(s.conn, text)
	check(s.t, err)
}

func (s *script) answer(request, reply string) string {
	s.t.Helper()
	rest := s.expect(request)
	s.send(reply + "\n")
	return rest
}

const (
	asMuster  = true
	asAnother = false
)

func (s *script) greet(muster bool) {
	s.t.Helper()
	if muster {
		s.answer("cmd=init pmi_version=1", "cmd=response_to_init rc=0 muster=1")
	} else {
		s.answer("cmd=init pmi_version=1", "cmd=response_to_init rc=0")
		s.answer("cmd=get_maxes", "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024")
	}
	s.answer("cmd=get_appnum", "cmd=appnum appnum=0")
	s.answer("cmd=get_my_kvsname", "cmd=my_kvsname kvsname=job")
}

// A call is a call of the client that is under way.
type call struct {
	t      *testing.T
	cancel context.CancelFunc
	result chan error
}

func start(t *testing.T, work func(context.Context) error) call {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	c := call{t, cancel, make(chan error, 1)}
	go func() { c.result <- work(ctx) }()
	return c
}

// ends waits for the call, whose error must match want.
func (c call) ends(want error) {
	c.t.Helper()
	if err := <-c.result; !errors.Is(err, want) {
		c.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (c call) endsSaying(want string) {
	c.t.Helper()
	says(c.t, <-c.result, want)
}

func (c call) abandon() {
	c.t.Helper()
	c.cancel()
	c.ends(context.Canceled)
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one that says %s", err, want)
	}
}

// startInit stores the Client in *client, and gives it up when the test ends.
func startInit(t *testing.T, client **pmi.Client) call {
	t.Cleanup(func() {
		if *client != nil {
			_ = (*client).Finalize(t.Context()) // which has ended, so nothing is sent
		}
	})
	return start(t, func(ctx context.Context) (err error) {
		*client, err = pmi.Init(ctx)
		return err
	})
}

func (s *script) client(muster bool) *pmi.Client {
	s.t.Helper()
	var client *pmi.Client
	init := startInit(s.t, &client)
	s.greet(muster)
	init.ends(nil)
	return client
}

func (s *script) finalize(client *pmi.Client) {
	s.t.Helper()
	finalize := start(s.t, client.Finalize)
	s.answer("cmd=finalize", "cmd=finalize_ack rc=0")
	finalize.ends(nil)
}

// startGet gets a key, and fails if it has another value than want.
func startGet(t *testing.T, client *pmi.Client, key, want string) call {
	return start(t, func(ctx context.Context) error {
		got, err := client.Get(ctx, key)
		if err == nil && got != want {
			return fmt.Errorf("%s is %q, want %q", key, got, want)
		}
		return err
	})
}
