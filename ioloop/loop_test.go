package ioloop_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/ioloop"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newLoop(t *testing.T) *ioloop.Loop {
	loop, err := ioloop.New()
	must(t, err)
	t.Cleanup(func() { must(t, loop.Close()) })
	loop.After(time.Minute, func() { t.Fatal("the loop was never stopped") })
	return loop
}

type handler struct {
	received func(data []byte) int
	closed   func(err error)
}

func (h handler) Received(data []byte) int { return h.received(data) }
func (h handler) Closed(err error)         { h.closed(err) }

func connect(t *testing.T, loop *ioloop.Loop, h handler) (conn *ioloop.Conn, peer *os.File) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	conn, err = loop.Conn(pair[0], h)
	must(t, err)
	peer = os.NewFile(uintptr(pair[1]), "peer")
	t.Cleanup(func() { conn.Close(); peer.Close() })
	return conn, peer
}

func send(t *testing.T, peer *os.File, text string) {
	_, err := peer.WriteString(text)
	must(t, err)
}

func TestTimersRunInOrderUnlessStopped(t *testing.T) {
	loop := newLoop(t)
	var ran []string
	loop.After(0, func() {
		ran = append(ran, "first")
		loop.After(time.Millisecond, func() { ran = append(ran, "second") })
		stopped := loop.After(2*time.Millisecond, func() { ran = append(ran, "stopped") })
		loop.After(3*time.Millisecond, loop.Stop)
		loop.Defer(func() { ran = append(ran, "deferred") })
		stopped.Stop()
		stopped.Stop()
	})
	must(t, loop.Run())
	if want := []string{"first", "deferred", "second"}; !slices.Equal(ran, want) {
		t.Errorf("ran %v, want %v", ran, want)
	}
}

func TestEveryPostFromManyGoroutinesArrives(t *testing.T) {
	loop := newLoop(t)
	const goroutines, posts = 8, 1000
	next, left := make([]int, goroutines), goroutines*posts
	for g := range goroutines {
		go func() {
			for i := range posts {
				loop.Post(func() {
					next[g]++
					if next[g] != i+1 {
						t.Errorf("post %d came as number %d", i, next[g]-1)
					}
					left--
					if left == 0 {
						loop.Stop()
					}
				})
			}
		}()
	}
	must(t, loop.Run())
}

func TestAnEventOfAClosedDescriptorDoesNotReachItsSuccessor(t *testing.T) {
	loop := newLoop(t)
	watch := func(count uint, handler func(ioloop.Events)) *ioloop.Watch {
		fd, err := unix.Eventfd(count, unix.EFD_CLOEXEC)
		must(t, err)
		w, err := loop.Watch(fd, ioloop.Readable, handler)
		must(t, err)
		t.Cleanup(w.Close)
		return w
	}
	var ready [2]*ioloop.Watch
	for i := range ready {
		ready[i] = watch(1, func(ioloop.Events) {
			ready[1-i].Close()
			watch(0, func(ioloop.Events) { t.Error("a descriptor that is not ready was handled") })
			loop.Stop()
		})
	}
	must(t, loop.Run())
}

func TestAPeerThatDoesNotReadIsNotServed(t *testing.T) {
	loop := newLoop(t)
	const requests, replySize = 1000, 32 << 10
	var conn *ioloop.Conn
	served := 0
	conn, peer := connect(t, loop, handler{received: func([]byte) int {
		served++
		conn.Write(make([]byte, replySize))
		loop.Stop()
		return 1
	}})
	send(t, peer, string(make([]byte, requests)))
	must(t, loop.Run())
	if served > requests/2 {
		t.Fatalf("%d requests were served with no reply taken", served)
	}

	finished := false
	go func() {
		_, err := io.CopyN(io.Discard, peer, requests*replySize)
		loop.Post(func() { must(t, err); finished = true; loop.Stop() })
	}()
	for !finished {
		must(t, loop.Run())
	}
	if served != requests {
		t.Errorf("%d requests were served, want %d", served, requests)
	}
}

func TestResumeOffersUnusedInputAgainBeforeTheEnd(t *testing.T) {
	loop := newLoop(t)
	var conn *ioloop.Conn
	var got []byte
	refused := false
	conn, peer := connect(t, loop, handler{
		received: func(data []byte) int {
			refused = !refused
			if refused {
				conn.Pause()
				loop.After(0, conn.Resume)
				return 0
			}
			got = append(got, data[0])
			return 1
		},
		closed: func(err error) {
			if !errors.Is(err, io.EOF) || string(got) != "abc" {
				t.Errorf("got %q and then %v", got, err)
			}
			loop.Stop()
		},
	})
	send(t, peer, "abc")
	peer.Close()
	must(t, loop.Run())
}

func TestDrainDeliversTheLastWordsOfAPeerThatIsGone(t *testing.T) {
	var got bytes.Buffer
	var conn *ioloop.Conn
	conn, peer := connect(t, newLoop(t), handler{
		received: func(data []byte) int {
			conn.Write(make([]byte, 1<<20))
			got.WriteByte(data[0])
			return 1
		},
		closed: func(error) { got.WriteString(" closed") },
	})
	send(t, peer, "bye")
	peer.Close()
	conn.Drain()
	if got.String() != "bye closed" {
		t.Errorf("got %q", &got)
	}
}

func TestAPeerWithATinySendBufferIsNotHeldUp(t *testing.T) {
	loop := newLoop(t)
	const requests = 10
	var conn *ioloop.Conn
	conn, peer := connect(t, loop, handler{received: func(data []byte) int {
		conn.Write(data)
		return len(data)
	}})
	fd := int(peer.Fd())
	must(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 1))
	go func() {
		var errs []error
		for range requests {
			_, pollErr := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, -1)
			_, writeErr := peer.WriteString("x")
			_, readErr := peer.Read(make([]byte, 1))
			errs = append(errs, writeErr, readErr)
			if !errors.Is(pollErr, unix.EINTR) {
				errs = append(errs, pollErr)
			}
		}
		loop.Post(func() { must(t, errors.Join(errs...)); loop.Stop() })
	}()
	must(t, loop.Run())
}

func TestAnEndlessChainOfDeferredCallsStarvesNoDescriptor(t *testing.T) {
	loop := newLoop(t)
	_, peer := connect(t, loop, handler{received: func(data []byte) int { loop.Stop(); return len(data) }})
	send(t, peer, "x")
	calls := 0
	var again func()
	again = func() {
		calls++
		if calls > 100 {
			t.Fatal("the descriptor never had its turn")
		}
		loop.Defer(again)
	}
	again()
	must(t, loop.Run())
}
