package ioloop_test

import (
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/ioloop"
)

func TestALoopThatSleepsInTheRuntimeWakesForTimersPostsAndDescriptors(t *testing.T) {
	loop := newLoop(t)
	loop.SleepInRuntime()
	var pipe [2]int
	must(t, unix.Pipe2(pipe[:], unix.O_NONBLOCK|unix.O_CLOEXEC))
	defer unix.Close(pipe[1])
	var causes []string
	watch, err := loop.Watch(pipe[0], ioloop.Readable, func(ioloop.Events) {
		causes = append(causes, "descriptor")
		loop.Stop()
	})
	must(t, err)
	defer watch.Close()
	posted := func() {
		causes = append(causes, "post")
		time.AfterFunc(time.Millisecond, func() { _, _ = unix.Write(pipe[1], []byte{0}) })
	}
	loop.After(time.Millisecond, func() {
		causes = append(causes, "timer")
		time.AfterFunc(time.Millisecond, func() { loop.Post(posted) })
	})
	must(t, loop.Run())
	if want := []string{"timer", "post", "descriptor"}; !slices.Equal(causes, want) {
		t.Errorf("it has woken for %v, want %v", causes, want)
	}
}
