package main

import (
	"fmt"
	"net"
	"syscall"
	"testing"
)

func TestBadConnectionsAreDroppedAndHoldUpNoOne(t *testing.T) {
	for name, options := range map[string]string{"plain": "", "TLS": "-secret-file right"} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			server := s.serve("-max-connections 50 -host-timeout 10s " + options)
			var bad []net.Conn
			for _, text := range []string{"", "M", "\x16\x03\x01", "GET / HTTP/1.1\r\nHost: x\r\n\r\n"} {
				for range 600 {
					bad = append(bad, s.dial(server.address, text))
				}
			}
			for _, text := range []string{"", "\x00\x00\x00\x09junk", "\xff\xff\xff\xff", "\x00\x00\x00\x05Put\x00\xff", "\x00\x00\x00\x08Result\x00\xa0"} {
				bad = append(bad, s.dial(server.address, greeting+text))
			}
			newest := s.dial(server.address, "")
			s.run("pmiserv put s k v " + options + " && pmiserv get s k " + options).gives("v")
			if !isOpen(newest) {
				t.Error("the client was served only once the silent connections had timed out")
			}
			for _, conn := range append(bad, newest) {
				s.awaitDrop(conn)
			}
			s.run("pmiserv get s k " + options).gives("v")
		})
	}
}

func isOpen(conn net.Conn) (open bool) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		open = err == syscall.EAGAIN
	}) == nil && open
}

func TestAJobHearsThatTheStoreIsFull(t *testing.T) {
	s := newScene(t)
	server := s.serve("-max-bytes 4K")
	s.run("pmiserv put s a $(printf %03000d 0)").gives()
	const lost = "job j: some of its puts were lost.*-max-bytes"
	s.run("TAG=$(printf %0900d 0) pmiserv join -job j -n 2 -ppn 2 rank hello").ends(99).says(lost)
	server.says(lost)
	s.awaitStatus("0 jobs")
	s.run("pmiserv put s b $(printf %0600d 0)").gives()
	s.run("pmiserv join -job j -n 1 true").ends(125).says("cannot join.*-max-bytes")
}

func TestLimitsAreNamedAndGiveRoomBack(t *testing.T) {
	s := newScene(t)
	s.serve("-max-bytes 4K -max-jobs 1")
	const put = "pmiserv put s %s $(printf %%03000d 0)"
	s.run(fmt.Sprintf(put, "a")).gives()
	s.run(fmt.Sprintf(put, "b")).ends(125).says("4096 stored bytes .-max-bytes")
	s.run("pmiserv delete s a && " + fmt.Sprintf(put, "b")).gives()
	s.run("pmiserv put s k $(printf %070000d 0)").ends(125).says("64 KiB")
	s.run("pmiserv barrier $(printf %02000d 0) 2").ends(125).says("1 KiB")
	job := s.start("pmiserv join -job a -n 1 rank say=in await=go")
	job.prints("in")
	s.run("pmiserv join -job b -n 1 true").ends(125).says("-max-jobs")
	s.write("go", "")
	job.ends(0)
	s.run("pmiserv join -job b -n 1 true").gives()

	s.serve("-max-connections 1")
	job = s.start("pmiserv join -job a -n 1 rank say=in await=again")
	job.prints("in")
	s.run("pmiserv list").ends(125).says("-max-connections")
	s.write("again", "")
	job.ends(0)
	s.run("pmiserv list").gives()
}

func TestAFewDescriptorsAreEnough(t *testing.T) {
	s := newScene(t)
	address := s.shell("ulimit -n 64; exec pmiserv serve -listen 127.0.0.1:0").prints("=(.*)\n")[1]
	for range 200 {
		s.dial(address, "")
	}
	s.run("pmiserv list -server " + address).gives()
}

func TestVanishedPeersAreNoticedAndStoppedOnesAreNot(t *testing.T) {
	s := newScene(t)
	s.ownNetwork()
	server := s.serve("-host-timeout 2s")
	stopped := s.start("pmiserv barrier b 3")
	waiter := s.start("pmiserv barrier -host-timeout 2s b 3")
	node := s.start("pmiserv join -host-timeout 2s -job j -n 1 rank say=in hang")
	node.prints("in")
	s.awaitStatus("2 of 3")
	stopped.signal(syscall.SIGSTOP)
	s.run("pmiserv barrier -timeout 4s idle 2").ends(124)
	s.awaitStatus("2 of 3")

	s.run("ip link set lo down").ends(0)
	waiter.ends(125).says("lost the server")
	node.ends(125).says("lost the server")
	server.says("job j: .*lost")
}
