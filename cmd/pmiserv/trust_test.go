package main

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

const greeting = "MUSTER LINK 002\n"

func TestSecretsMustAgree(t *testing.T) {
	s := newScene(t)
	s.run("pmiserv secret >made; pmiserv secret | sort -u - made").ends(0).prints(`\A([0-9a-f]{64}\n){2}\z`)
	s.serve("-secret-file made")
	s.run("pmiserv put -secret-file made s k private").gives()
	for _, command := range []string{"get s k", "join -job j -n 1 echo ran"} {
		s.run("MUSTER_SECRET_FILE=wrong pmiserv " + command).ends(125).says(`\A.*a different secret\n\z`).prints(`\A\z`)
		s.run("pmiserv " + command).ends(125).says(`\A.*needs its secret.*\n\z`).prints(`\A\z`)
	}
	s.run("MUSTER_SECRET_FILE=wrong pmiserv get -secret-file made s k").gives("private")

	s.serve("")
	s.run("pmiserv list -secret-file right").ends(125).says("the server has no secret")
}

func TestASecretThatOthersCanReadIsRefused(t *testing.T) {
	s := newScene(t)
	const refusal = `\A.*secret file open: other users can read it; run: chmod 600 open\n\z`
	s.run("umask 022; pmiserv secret >open; stat -c %a open").gives("600")
	s.run("chmod 644 open; ln open twin; echo 127.0.0.2:7000:0 >hosts").ends(0) // with two names, no folder hides it
	for _, command := range []string{
		"pmiserv serve -allow-launch -listen 127.0.0.1:0", "pmiserv list -server 127.0.0.1:1",
		"mpiexec -nameserver 127.0.0.1:1 true", "mpiexec -f hosts true",
	} {
		s.run("MUSTER_SECRET_FILE=open " + command).ends(2).says(refusal)
	}
	s.run("MUSTER_SECRET_FILE=open mpiexec echo unused").gives("unused")
}

func TestWithoutASecretOnlyOneUserIsTrusted(t *testing.T) {
	s := newScene(t)
	s.needOtherUser()
	s.serve("")
	s.run(asNobody + "pmiserv put s k v").ends(125).says("another user.*secret")
	s.run("pmiserv list").gives()

	// The server does not count on the client to make that check.
	theirs := s.start(asNobody + "pmiserv serve -listen 127.0.0.1:0").prints("=(.*)\n")[1]
	conn := s.dial(theirs, greeting)
	s.must(conn.SetDeadline(testenv.Deadline()))
	if reply, _ := io.ReadAll(io.LimitReader(conn, int64(len(greeting+"sizeRefused")))); !strings.HasSuffix(string(reply), "Refused") {
		t.Errorf("another user's server sent %q", reply)
	}

	s.serve("-secret-file right")
	s.run("cp right theirs; chown 65534 theirs").ends(0)
	s.run(asNobody + "pmiserv list -secret-file theirs").gives()
}

func TestWithoutASecretOnlyLoopbackIsDialled(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	s.run("ip addr add 192.0.2.1/32 dev lo").ends(0)
	s.serve("-listen :7000 -secret-file right")
	s.run("pmiserv list -server 192.0.2.1:7000").ends(125).says("not on loopback needs a secret")
	s.run("pmiserv list -server 192.0.2.1:7000 -secret-file right").gives()
	if s.run("ip addr | grep ::1").wait() == 0 {
		s.serve("-listen '[::1]:0'")
		s.run("pmiserv list").gives()
	}
}

func TestClientsKnowAServerThatIsNotOurs(t *testing.T) {
	s := newScene(t)
	for reply, cause := range map[string]string{"HTTP/1.1 400 Bad Request\r\n\r\n": "does not speak", "MUSTER LINK 999\n": `version "999"`} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		s.must(err)
		client := s.start("pmiserv list -server " + listener.Addr().String())
		conn, err := listener.Accept()
		s.must(err)
		_, err = io.WriteString(conn, reply)
		s.must(err)
		client.ends(125).says(cause)
		conn.Close()
		listener.Close()
	}
}
