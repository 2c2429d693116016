package pmi_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const anyMemfd = "/memfd:"

func (r *rank) mapped() []string {
	lines, err := mappings(anyMemfd)
	r.must(err)
	return lines
}

// manyBarriers makes the server merge segments again and again, while other goroutines read them.
func manyBarriers(r *rank) {
	const rounds = 150
	key := func(rank, round int) string { return fmt.Sprint(rank, "-", round) }
	value := func(round int) string { return strings.Repeat(strconv.Itoa(round), 100) }
	r.must(r.Put(r.ctx, "constant", "value"))
	r.must(r.Barrier(r.ctx))
	reading, stop := context.WithCancel(r.ctx)
	var readers sync.WaitGroup
	readers.Go(func() {
		for reading.Err() == nil {
			r.has("constant", "value")
		}
	})
	for round := range rounds {
		// Two keys take turns, since a rank that is ahead puts while the others still get.
		r.must(r.Put(r.ctx, key(r.Rank(), -1-round%2), value(round)))
		r.must(r.Put(r.ctx, key(r.Rank(), round), value(round)))
		r.must(r.Barrier(r.ctx))
		r.has(key(r.next(), -1-round%2), value(round))
		r.has(key(r.next(), round/2), value(round/2))
	}
	stop()
	readers.Wait()
	r.same(len(r.mapped()) <= 8, true)
	r.must(r.Finalize(r.ctx))
	r.same(len(r.mapped())+len(openFiles(anyMemfd)), 0)
	r.init()
	r.has(key(r.next(), 0), value(0))
	r.must(r.Barrier(r.ctx))
	for round := range rounds {
		r.has(key(r.next(), round), value(round))
	}
}

func conflictingPuts(r *rank) {
	for round := range 20 {
		mine := fmt.Sprint(round, "-", r.Rank())
		if round%r.Size() != r.Rank() { // one only watches
			r.must(r.Put(r.ctx, "contested", mine))
		}
		r.must(r.Barrier(r.ctx))
		winner, err := r.Get(r.ctx, "contested")
		r.must(err)
		r.same(strings.HasPrefix(winner, fmt.Sprint(round, "-")), true)
		r.gathers(func(int) []byte { return []byte(winner) })
	}
}

// bulk puts more than a client holds, both in bytes and in number.
func bulk(r *rank) {
	for round, size := range []struct{ puts, length int }{{100, 60_000}, {45_000, 1}} {
		value := strings.Repeat(strconv.Itoa(round), size.length)
		for i := range size.puts {
			r.must(r.Put(r.ctx, fmt.Sprint(r.Rank(), "-", i), value))
		}
		r.has(fmt.Sprint(r.Rank(), "-0"), value)
		r.must(r.Barrier(r.ctx))
		for i := 0; i < size.puts; i += size.puts / 100 {
			r.has(fmt.Sprint(r.next(), "-", i), value)
		}
		r.must(r.Barrier(r.ctx))
	}
}

// readOnly checks that what a rank does to its own mapping reaches no other.
func readOnly(r *rank) {
	r.must(r.Put(r.ctx, "k", "v"))
	r.must(r.Barrier(r.ctx))
	mapped := r.mapped()
	r.same(len(mapped), 1)
	r.same(strings.Fields(mapped[0])[1], "r--p")
	r.same(len(openFiles(anyMemfd)), 0)

	// The client closes its descriptors, so ask for another as it does.
	r.must(r.Finalize(r.ctx))
	server, err := strconv.Atoi(os.Getenv("PMI_FD"))
	r.must(err)
	var passed []int
	for _, request := range []string{"cmd=init pmi_version=1 pmi_subversion=1\n", "cmd=barrier_in snapshot=1\n"} {
		_, err := unix.Write(server, []byte(request))
		r.must(err)
		control := make([]byte, 256)
		_, length, _, _, err := unix.Recvmsg(server, make([]byte, 256), control, unix.MSG_CMSG_CLOEXEC)
		r.must(err)
		messages, err := unix.ParseSocketControlMessage(control[:length])
		r.must(err)
		for _, message := range messages {
			passed, err = unix.ParseUnixRights(&message)
			r.must(err)
		}
	}
	r.same(len(passed), 1)
	_, err = unix.Pwrite(passed[0], []byte("x"), 0)
	r.fails(err, unix.EPERM)
	_, err = unix.Mmap(passed[0], 0, 16, unix.PROT_WRITE, unix.MAP_SHARED)
	r.fails(err, unix.EPERM)
	r.fails(unix.Ftruncate(passed[0], 0), unix.EPERM)
	r.fails(unix.Ftruncate(passed[0], 1<<20), unix.EPERM)
	r.init()
	r.must(r.Barrier(r.ctx))
	r.has("k", "v")
}

// noDescriptors has the kernel truncate the descriptors of a barrier's reply, for rank 0 alone.
func noDescriptors(r *rank) {
	r.must(r.Put(r.ctx, fmt.Sprint("k", r.Rank()), "old"))
	r.must(r.Barrier(r.ctx))
	var limit unix.Rlimit
	r.must(unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	if r.Rank() == 0 { // 3, as poll refuses to watch more descriptors than the limit
		r.must(unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}))
	}
	exchange(r)
	r.must(unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))
	allgather(r)
	r.same(len(r.mapped()) == 0, r.Rank() == 0)
}
