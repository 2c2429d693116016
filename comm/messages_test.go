package comm_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/comm"
	"github.com/muster/muster/internal/testenv"
)

// pattern returns bytes that differ for each seed and at each place.
func pattern(seed, length int) []byte {
	data := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
	return data
}

func messages(r *rank) {
	for _, length := range []int{0, 1, 4095, 4096, 100_000, 3 << 20} {
		r.must(r.Send(r.ctx, r.next(), length, pattern(r.Rank(), length)))
	}
	for _, length := range []int{3 << 20, 0, 4096} {
		r.same(bytes.Equal(r.recv(r.previous(), length).Data, pattern(r.previous(), length)), true)
	}
	for _, length := range []int{1, 4095, 100_000} {
		m := r.recv(comm.AnySource, comm.AnyTag)
		r.same([]any{m.From, m.Tag, bytes.Equal(m.Data, pattern(m.From, length))}, []any{r.previous(), length, true})
	}
	r.must(r.Barrier(r.ctx))

	memory := []byte("........")
	for _, c := range []struct {
		buf  []byte
		want string
	}{{memory[:2], "........"}, {memory[:4], "abc....."}, {memory[4:4], "abc.abc."}} {
		m, err := r.SendRecv(r.ctx, r.Rank(), 0, []byte("abc"), r.Rank(), 0, c.buf)
		r.must(err)
		r.same([]string{string(m.Data), string(memory)}, []string{"abc", c.want})
	}
}

func ways(t *testing.T) map[string]testenv.Launcher {
	return map[string]testenv.Launcher{
		"shared memory": testenv.Muster(t),
		"TCP":           testenv.Muster(t, "-cliques", "2"),
		"logged":        testenv.Muster(t, "-cliques", "2", "-restart", "rank", "-max-restarts", "1"),
	}
}

func passesEachWay(t *testing.T, ranks int, words ...string) {
	t.Parallel()
	for name, launcher := range ways(t) {
		t.Run(name, func(t *testing.T) {
			output := wantEnd(t, append(launcher, "-n", strconv.Itoa(ranks)), scene(t, words...), 0)
			if strings.Count(output, "passed\n") != ranks {
				t.Errorf("want %d ranks to pass:\n%s", ranks, output)
			}
		})
	}
}

func TestMessagesKeepTheirOrderAndTheirBytes(t *testing.T) { passesEachWay(t, 3, "messages") }

func TestItRunsAloneAndUnderOtherLaunchers(t *testing.T) {
	t.Parallel()
	t.Run("alone", func(t *testing.T) { testenv.Launcher{}.Passes(t, 1, scene(t, "messages")...) })
	t.Run("Hydra", func(t *testing.T) { testenv.Hydra(t, "-n", "3").Passes(t, 3, scene(t, "messages")...) })
	t.Run("a port", func(t *testing.T) { testenv.Muster(t, "-n", "3", "-pmi-port").Passes(t, 3, scene(t, "messages")...) })
	t.Run("within a rank that may start again", func(t *testing.T) {
		testenv.Muster(t, "-restart", "rank", "-max-restarts", "1", "-n", "1", testenv.Mpiexec(t), "-n", "2").Passes(t, 2, scene(t, "messages")...)
	})
}

func budget(r *rank) {
	const stated, each = 64 << 20, 1<<20 - 64
	data := make([]byte, stated+1)
	_, err := r.SendRecv(r.ctx, r.next(), 0, data, r.previous(), 0, nil)
	r.must(err)
	if r.Rank() == 1 {
		r.recv(0, 2)
		for range stated >> 20 {
			r.recv(0, 1)
		}
		r.must(r.Send(r.ctx, 0, 3, nil))
		r.same(r.recv(0, comm.AnyTag).Tag, 4)
		return
	}
	for range stated >> 20 {
		r.must(r.Send(r.ctx, 1, 1, data[:each]))
	}
	soon, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
	defer cancel()
	r.fails(r.Send(soon, 1, 1, nil), context.DeadlineExceeded)
	r.must(r.Send(r.ctx, 1, 2, data[:each]))
	r.recv(1, 3)
	r.must(r.Send(r.ctx, 1, 4, nil))
}

func TestSendsPushBackAtTheStatedBudgetAndAWaitingReceivePassesIt(t *testing.T) {
	passesEachWay(t, 2, "budget")
}

// contexts ends receives at any moment of long messages. None may be lost or torn.
func contexts(r *rank) {
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	r.fails(r.Send(ended, r.next(), 0, []byte("never")), context.Canceled)
	const count, length = 20, 1 << 20
	buf := make([]byte, length)
	for i := range count {
		if r.Rank() == 0 {
			r.must(r.Send(r.ctx, 1, 0, pattern(i, length)))
			continue
		}
		_, err := r.Recv(ended, 0, 0, buf)
		for patience := time.Microsecond; err != nil; patience *= 2 {
			soon, cancel := context.WithTimeout(r.ctx, patience)
			_, err = r.Recv(soon, 0, 0, buf)
			cancel()
		}
		r.same(bytes.Equal(buf, pattern(i, length)), true)
	}
}

func TestAContextEndsACallAndLosesNothing(t *testing.T) { passesEachWay(t, 2, "contexts") }

func goroutines(r *rank) {
	var all sync.WaitGroup
	for tag := range 8 {
		all.Go(func() {
			for i := range 200 {
				m, err := r.SendRecv(r.ctx, r.next(), tag, pattern(i, i*tag*20), comm.AnySource, tag, nil)
				r.must(err)
				r.same(bytes.Equal(m.Data, pattern(i, i*tag*20)), true)
			}
		})
		all.Go(func() { r.must(r.Barrier(r.ctx)) })
	}
	all.Wait()
}

func TestGoroutinesShareAWorld(t *testing.T) {
	t.Parallel()
	testenv.Muster(t, "-n", "4", "-cliques", "2").Passes(t, 4, scene(t, "goroutines")...)
}

func allocations(r *rank) {
	buf := make([]byte, 1000)
	round := func() {
		r.must(r.Send(r.ctx, r.next(), 0, buf))
		_, err := r.Recv(r.ctx, r.previous(), 0, buf)
		r.must(err)
	}
	r.same(testing.AllocsPerRun(1000, round), 0.0)
}

func TestASendAndAReceiveAllocateNothing(t *testing.T) { passesEachWay(t, 2, "allocations") }

func fewLinks(r *rank) {
	r.must(r.Barrier(r.ctx))
	files, err := filepath.Glob("/proc/self/fd/*")
	r.must(err)
	r.same(len(files) < r.Size()/2, true)
	mapped, err := os.ReadFile("/proc/self/maps")
	r.must(err)
	r.same([]bool{bytes.Contains(mapped, []byte("/memfd:muster-comm")), bytes.Contains(mapped, []byte("/dev/shm"))}, []bool{true, false})
}

func TestRanksConnectOnlyToThoseThatTheyUseAndNameNoSharedMemory(t *testing.T) {
	t.Parallel()
	if testenv.Race() {
		t.Skip("so many ranks take long to start with the race detector")
	}
	testenv.Muster(t, "-n", "80", "-cliques", "4").Passes(t, 80, scene(t, "few-links")...)
}

// idle finds a rank that waits by the switches that its threads make, which would go on if any of them polled or ticked.
func idle(r *rank) {
	if r.Rank() == 1 {
		r.must(r.Send(r.ctx, 0, 0, []byte(strconv.Itoa(os.Getpid()))))
		r.recv(0, 0)
		return
	}
	pid := string(r.recv(1, 0).Data)
	activity := func() (all string) {
		tasks, _ := filepath.Glob("/proc/" + pid + "/task/*/status")
		for _, task := range tasks {
			status, _ := os.ReadFile(task)
			all += string(status[max(bytes.Index(status, []byte("voluntary")), 0):])
			if !bytes.Contains(status, []byte("(sleeping)")) {
				all += fmt.Sprint(rand.Int())
			}
		}
		return all
	}
	r.must(testenv.Eventually(func() error {
		before := activity()
		time.Sleep(100 * time.Millisecond)
		if before == "" || activity() != before {
			return syscall.EBUSY
		}
		return nil
	}))
	r.must(r.Send(r.ctx, 1, 0, nil))
}

func TestAWaitingRankSleeps(t *testing.T) { passesEachWay(t, 2, "idle") }

// death has rank 1 die before it has said anything. The others wait for it in each way that there is.
func death(r *rank) {
	var err error
	switch r.Rank() {
	case 1:
		die()
	case 0:
		err = r.Barrier(r.ctx)
	case 3:
		_, err = r.Recv(r.ctx, 1, 0, nil)
	default:
		_, err = r.Recv(r.ctx, comm.AnySource, 0, nil)
	}
	r.fails(err, comm.ErrPeerGone)
	r.fails(r.Send(r.ctx, 1, 0, nil), comm.ErrPeerGone)
	if r.Rank() >= 3 {
		_, err = r.SendRecv(r.ctx, 7-r.Rank(), 1, nil, 7-r.Rank(), 1, nil)
		r.must(err)
	}
	r.fails(r.Close(r.ctx), comm.ErrPeerGone)
	fmt.Print("survived\n")
	os.Exit(0)
}

func TestADeathIsAnErrorForThoseThatRunOn(t *testing.T) {
	t.Parallel()
	output := wantEnd(t, testenv.Muster(t, "-n", "5", "-cliques", "2", "-disable-auto-cleanup"), scene(t, "death"), 137, "rank 1")
	if strings.Count(output, "survived\n") != 4 {
		t.Errorf("want four ranks to survive:\n%s", output)
	}
}

func TestAnInterfaceIsChosenByNameOrByRange(t *testing.T) {
	t.Parallel()
	for _, which := range []string{"lo", "127.0.0.0/8"} {
		testenv.Muster(t, "-n", "2", "-cliques", "2", "-iface", which).Passes(t, 2, scene(t, "messages")...)
	}
	wantEnd(t, testenv.Muster(t, "-n", "2", "-cliques", "2", "-iface", "192.0.2.0/24"), scene(t, "messages"), 99, "this host has no address in that range")
}
