package libpmi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

// A step is one request that a scripted server awaits, and what it does then.
type step struct {
	request  string   // the exact bytes to expect
	reply    string   // sent as it is
	segments [][]byte // passed with the reply, as sealed files
	unsealed bool
	trickle  bool // whether the reply goes a byte at a time
	deaf     bool // the server stops reading before it replies
}

// A script is a server that plays its steps to testdata/puppet.c, and then closes the connection.
type script struct {
	steps []step
	env   []string
	calls string // the puppet's arguments
	want  string // what the puppet must print
}

func frame(body string) string { return fmt.Sprintf("%6d%s", len(body), body) }

func (s script) check(t *testing.T) {
	t.Helper()
	server, client := socketPair(t)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	var printed bytes.Buffer
	puppet := exec.CommandContext(ctx, program(t, "puppet"), strings.Fields(s.calls)...)
	puppet.Env = append(append(os.Environ(), "PMI_FD=3", "PMI_RANK=1", "PMI_SIZE=4"), s.env...)
	puppet.ExtraFiles = []*os.File{client}
	puppet.Stdout, puppet.Stderr = &printed, &printed
	if err := puppet.Start(); err != nil {
		t.Fatal(err)
	}
	client.Close()
	for i, step := range s.steps {
		if err := step.play(t, server); err != nil {
			t.Errorf("step %d: %v", i, err)
			break
		}
	}
	server.Close()
	if err := puppet.Wait(); err != nil || strings.TrimSpace(printed.String()) != s.want {
		t.Errorf("%s: got %v and %q, want %q", s.calls, err, printed.String(), s.want)
	}
}

func socketPair(t *testing.T) (*net.UnixConn, *os.File) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	file, client := os.NewFile(uintptr(fds[0]), "server"), os.NewFile(uintptr(fds[1]), "client")
	defer file.Close()
	server, err := net.FileConn(file)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close(); client.Close() })
	if err := server.SetDeadline(time.Now().Add(testenv.Patience)); err != nil {
		t.Fatal(err)
	}
	return server.(*net.UnixConn), client
}

func (s step) play(t *testing.T, conn *net.UnixConn) error {
	request := make([]byte, len(s.request))
	if n, err := io.ReadFull(conn, request); err != nil || string(request) != s.request {
		return errors.Join(fmt.Errorf("got request %q, want %q", request[:n], s.request), err)
	}
	if s.deaf {
		if err := conn.CloseRead(); err != nil {
			return err
		}
	}
	var rights []byte
	if len(s.segments) > 0 {
		var fds []int
		for _, segment := range s.segments {
			fds = append(fds, memoryFile(t, segment, !s.unsealed))
		}
		rights = unix.UnixRights(fds...)
	}
	for rest := []byte(s.reply); len(rest) > 0; rights = nil {
		piece := rest
		if s.trickle {
			piece = rest[:1]
		}
		n, _, err := conn.WriteMsgUnix(piece, rights, nil)
		if errors.Is(err, unix.EPIPE) { // the puppet has heard enough
			return nil
		} else if err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

func memoryFile(t *testing.T, content []byte, sealed bool) int {
	fd, err := unix.MemfdCreate("segment", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(fd) })
	_, err = unix.Write(fd, content)
	if err == nil && sealed {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_WRITE)
	}
	if err != nil {
		t.Fatal(err)
	}
	return fd
}

func say(request, reply string) step { return step{request: request + "\n", reply: reply + "\n"} }

func sayInFrames(request, reply string) step {
	return step{request: frame(request), reply: frame(reply)}
}

const (
	initLine  = "cmd=init pmi_version=1 pmi_subversion=1"
	init2Line = "cmd=init pmi_version=2 pmi_subversion=0"
	getLine   = "cmd=get kvsname=s key=k"
	getFrame  = "cmd=kvs-get;jobid=s;srcid=-1;key=k;"
)

// asMuster, asForeign and asForeignInPMI2 put a greeting before some steps.
func asMuster(steps ...step) []step {
	return append([]step{
		say(initLine, "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=2 muster=1"),
		say("cmd=get_my_kvsname", "cmd=my_kvsname rc=0 kvsname=s"),
	}, steps...)
}

func asForeign(steps ...step) []step {
	return append([]step{
		say(initLine, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0"),
		say("cmd=get_maxes", "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024"),
		say("cmd=get_my_kvsname", "cmd=my_kvsname kvsname=s"),
	}, steps...)
}

func asForeignInPMI2(steps ...step) []step {
	return append([]step{
		say(init2Line, "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0"),
		sayInFrames("cmd=fullinit;pmirank=1;threaded=FALSE;", "cmd=fullinit-response;rc=0;rank=1;size=4;appnum=0;"),
		sayInFrames("cmd=job-getid;", "cmd=job-getid-response;rc=0;jobid=s;"),
	}, steps...)
}
