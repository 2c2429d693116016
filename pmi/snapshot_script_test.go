package pmi_test

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/snapshot"
	"github.com/muster/muster/kvs"
	"github.com/muster/muster/pmi"
)

const (
	allSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_WRITE | unix.F_SEAL_SEAL
	// segmentName is in the name of every file that a script passes.
	segmentName = "scripted-segment"
)

func encode(keysAndValues ...string) []byte {
	var pairs []kvs.Pair
	for pair := range slices.Chunk(keysAndValues, 2) {
		pairs = append(pairs, kvs.Pair{Key: pair[0], Value: pair[1]})
	}
	return snapshot.Encode(pairs)
}

func (s *script) memfd(data []byte, seals int) int {
	fd, err := unix.MemfdCreate(segmentName, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	check(s.t, err)
	_, err = unix.Write(fd, data)
	check(s.t, err)
	_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	check(s.t, err)
	return fd
}

func (s *script) segment(keysAndValues ...string) int {
	return s.memfd(encode(keysAndValues...), allSeals)
}

func (s *script) segments(count int) (fds []int) {
	for range count {
		fds = append(fds, s.segment("k", "shared"))
	}
	return fds
}

// pass sends text with descriptors, and closes them.
func (s *script) pass(text string, fds ...int) {
	s.t.Helper()
	_, _, err := s.conn.(*net.UnixConn).WriteMsgUnix([]byte(text), unix.UnixRights(fds...), nil)
	check(s.t, err)
	for _, fd := range fds {
		unix.Close(fd)
	}
}

// barrier plays a barrier in which the client must ask for the snapshot.
func (s *script) barrier(client *pmi.Client, fields string, fds ...int) {
	s.t.Helper()
	barrier := start(s.t, client.Barrier)
	s.expect("cmd=barrier_in snapshot=1")
	s.pass("cmd=barrier_out rc=0 tag=0 "+fields+"\n", fds...)
	barrier.ends(nil)
}

// plainBarrier plays a barrier in which the client must not ask for the snapshot.
func (s *script) plainBarrier(client *pmi.Client) {
	s.t.Helper()
	barrier := start(s.t, client.Barrier)
	if rest := s.answer("cmd=barrier_in", "cmd=barrier_out rc=0"); rest != "" {
		s.t.Errorf("the barrier has the fields%s", rest)
	}
	barrier.ends(nil)
}

// knows checks a get that the script does not answer.
func (s *script) knows(client *pmi.Client, key, want string) {
	s.t.Helper()
	startGet(s.t, client, key, want).ends(nil)
}

// asks checks that a get goes to the server.
func (s *script) asks(client *pmi.Client, key string) {
	s.t.Helper()
	get := startGet(s.t, client, key, "from the wire")
	s.answer("cmd=get kvsname=job key="+key, "cmd=get_result rc=0 value=from the wire")
	get.ends(nil)
}

// mappings returns the lines of this process's memory map that hold name.
func mappings(name string) ([]string, error) {
	maps, err := os.ReadFile("/proc/self/maps")
	return slices.DeleteFunc(strings.Split(string(maps), "\n"), func(line string) bool { return !strings.Contains(line, name) }), err
}

// openFiles returns what this process's descriptors stand for, if that holds name.
func openFiles(name string) (files []string) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if file, _ := os.Readlink(link); strings.Contains(file, name) {
			files = append(files, file)
		}
	}
	return files
}

// holds checks how many segments are mapped, and that none is open.
func (s *script) holds(want int) {
	s.t.Helper()
	mapped, err := mappings(segmentName)
	check(s.t, err)
	if open := openFiles(segmentName); len(mapped) != want || len(open) > 0 {
		s.t.Errorf("%d segments are mapped and %d open, want %d and 0", len(mapped), len(open), want)
	}
}
