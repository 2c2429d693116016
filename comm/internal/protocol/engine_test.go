package protocol

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
)

const testBudget = 1000

func plainWorld(size int) *world { return newWorld(Config{Size: size, Budget: testBudget}, 256, nil) }

func loggedWorld(size int, limit int64) *world {
	return newWorld(Config{Size: size, Budget: testBudget, CopyLimit: limit}, 256, nil)
}

func wantData(t *testing.T, c *Call, data string) {
	t.Helper()
	if !c.IsDone || c.Err != nil || string(c.Data) != data {
		t.Fatalf("the call is done: %v, with %.40q and error %v; want %.40q", c.IsDone, c.Data, c.Err, data)
	}
}

func wantError(t *testing.T, c *Call, want error) {
	t.Helper()
	if !c.IsDone || !errors.Is(c.Err, want) {
		t.Fatalf("the call is done: %v, with error %v; want %v", c.IsDone, c.Err, want)
	}
}

func wantWaiting(t *testing.T, c *Call) {
	t.Helper()
	if c.IsDone {
		t.Fatalf("the call has ended with %.40q and error %v; want it to wait", c.Data, c.Err)
	}
}

func wantFailure(t *testing.T, p *process, part string) {
	t.Helper()
	if !strings.Contains(p.failure, part) {
		t.Fatalf("rank %d has failed the job with %q; want %q in that", p.rank, p.failure, part)
	}
}

func TestASendWaitsOnlyPastTheBudget(t *testing.T) {
	w, half := plainWorld(2), strings.Repeat("x", testBudget/2-overhead)
	wantData(t, w.send(0, 1, 0, half), half)
	wantData(t, w.send(0, 1, 0, half), half)
	third := w.send(0, 1, 0, "")
	wantWaiting(t, third)
	wantData(t, w.receive(1, 0, 0), half)
	wantData(t, third, "")
}

func TestAFullInboxHoldsUpNoReceive(t *testing.T) {
	w, full, huge := plainWorld(3), strings.Repeat("x", testBudget-overhead), strings.Repeat("y", 9*testBudget)
	w.send(0, 1, 0, full)
	blocked, other := w.send(0, 1, 0, full), w.send(0, 1, 7, huge)
	w.send(2, 1, 0, "from another")
	wantData(t, w.receive(1, 2, AnyTag), "from another")
	wantData(t, w.receive(1, AnySource, 7), huge)
	wantData(t, other, huge)
	wantWaiting(t, blocked)
}

func TestASendThatIsCancelledNeverArrives(t *testing.T) {
	w := plainWorld(2)
	c := w.send(0, 1, 0, strings.Repeat("x", 2*testBudget))
	w.processes[0].Cancel(c, context.Canceled)
	wantError(t, c, context.Canceled)
	w.send(0, 1, 0, "next")
	wantData(t, w.receive(1, 0, 0), "next")
}

func TestAnyTagTakesNoMessageOfACollective(t *testing.T) {
	w := plainWorld(2)
	early := w.receive(1, AnySource, AnyTag)
	w.send(0, 1, AnyCollective-1, "collective")
	wantWaiting(t, early)
	wantWaiting(t, w.receive(1, 0, AnyTag))
	wantData(t, w.receive(1, 0, AnyCollective), "collective")
}

func TestADeathEndsAllThatMayDependOnIt(t *testing.T) {
	w := plainWorld(4)
	for rank, p := range w.processes {
		p.Meet((rank + 1) % 4)
	}
	w.send(0, 1, 0, "last words")
	wildcard, collective, living := w.receive(2, AnySource, 0), w.receive(2, 1, AnyCollective), w.receive(2, 3, 5)
	w.kill(0, true)
	w.settle()
	wantError(t, wildcard, ErrPeerGone)
	wantError(t, collective, ErrPeerGone)
	wantData(t, w.receive(1, 0, 0), "last words")
	wantError(t, w.receive(1, 0, 0), ErrPeerGone)
	wantError(t, w.send(1, 0, 0, ""), ErrPeerGone)
	w.send(3, 2, 5, "alive")
	wantData(t, living, "alive")
}

func TestARankThatClosesLeavesNoCallWaiting(t *testing.T) {
	w, huge := plainWorld(2), strings.Repeat("x", 2*testBudget)
	send, receive := w.send(0, 1, 0, huge), w.receive(0, 1, 0)
	w.processes[1].BeginClose(nil)
	w.settle()
	wantData(t, send, huge)
	wantError(t, receive, ErrPeerGone)
}

func TestUnderLoggingReceivesMustNotCompete(t *testing.T) {
	w := loggedWorld(3, 1<<20)
	wantWaiting(t, w.receive(0, 1, 5))
	wantError(t, w.receive(0, AnySource, 5), ErrOverlap)
	wantError(t, w.receive(0, 1, AnyTag), ErrOverlap)
	wantWaiting(t, w.receive(0, AnySource, 6))
	wantWaiting(t, w.receive(0, 1, AnyCollective))
}

func TestAReplayThatTakesAnotherCourseFailsTheJob(t *testing.T) {
	for name, c := range map[string]struct {
		replay func(w *world, p *process)
		cause  string
	}{
		"other data": {func(w *world, _ *process) { w.send(0, 1, 0, "One"); w.send(0, 1, 0, "two") }, "first 2 messages to rank 1"},
		"other tag":  {func(w *world, _ *process) { w.send(0, 1, 1, "one"); w.send(0, 1, 0, "two") }, "first 2 messages to rank 1"},
		"early end":  {func(w *world, p *process) { w.settle(); p.BeginClose(nil) }, "calls Close before"},
		"a wait": {func(w *world, p *process) {
			w.receive(0, 1, 0)
			for range StuckTicks + 1 {
				p.Tick()
			}
		}, "waits for a message from rank 1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := loggedWorld(2, 1<<20)
			w.send(0, 1, 0, "one")
			w.send(0, 1, 0, "two")
			w.kill(0, true)
			p, _ := w.restart(0)
			c.replay(w, p)
			wantFailure(t, p, c.cause)
			if p.isCaughtUp {
				t.Error("it says that it has caught up")
			}
		})
	}
}

// restartWith kills all those ranks before it starts any again.
func (w *world) restartWith(ranks ...int) {
	for _, rank := range ranks {
		w.kill(rank, true)
	}
	for _, rank := range ranks {
		w.restart(rank)
	}
	w.settle()
}

// waitTooLong returns what the ranks have failed the job with.
func (w *world) waitTooLong() (failures string) {
	for range StuckTicks + 1 {
		for _, p := range w.processes {
			p.Tick()
		}
		w.settle()
	}
	for _, p := range w.processes {
		failures += p.failure
	}
	return failures
}

func TestAReplayThatWaitsForAnotherIsFoundOnlyIfNeitherCanGoOn(t *testing.T) {
	for name, c := range map[string]struct {
		other   func(w *world) // What rank 1 does, while rank 0 waits for it.
		isStuck bool
	}{
		"it waits for this rank":  {func(w *world) { w.receive(1, 0, 0) }, true},
		"it waits for a live one": {func(w *world) { w.receive(1, 2, 0) }, true},
		"it waits for any":        {func(w *world) { w.receive(1, AnySource, 0) }, true},
		"it computes":             {func(*world) {}, false},
		"it has two goroutines":   {func(w *world) { w.processes[1].NoteConcurrency(); w.receive(1, 0, 0) }, false},
		"it sends too": {func(w *world) {
			w.send(1, 0, 1, strings.Repeat("x", 2*testBudget))
			w.receive(1, 2, 0)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := loggedWorld(3, 1<<20)
			w.send(0, 2, 0, "what rank 0 owes")
			w.restartWith(0, 1)
			w.receive(0, 1, 0)
			c.other(w)
			if failures := w.waitTooLong(); strings.Contains(failures, "another course") != c.isStuck {
				t.Errorf("the job has failed with %q", failures)
			}
		})
	}
}

func TestAProbeThatCrossesAnOfferFindsNothing(t *testing.T) {
	w := loggedWorld(3, 1<<20)
	w.send(0, 2, 0, "what rank 0 owes")
	w.restartWith(0, 1)
	wanted, long := w.receive(0, 1, 0), strings.Repeat("x", 2*testBudget)
	w.receive(1, 2, 0)
	sender := w.processes[1]
	sender.Send(&Call{Peer: 0, Data: []byte(long)}, nil) // It is the other half of a SendRecv.
	for range StuckTicks {
		sender.Tick()
		w.processes[0].Tick()
	}
	if sender.poll(0); sender.failure != "" {
		t.Errorf("rank 1 %s", sender.failure)
	}
	w.settle()
	wantData(t, wanted, long)
}

// Rank 1's timeout has let rank 0's long message go, and rank 2 has heard of that before the job has had the timeout's record.
func TestAReplayNeedsNoGrantForWhatItHasSentBefore(t *testing.T) {
	w, long := loggedWorld(3, 1<<20), strings.Repeat("x", 2*testBudget)
	w.receive(1, 0, 0)
	w.send(0, 1, 0, long)
	w.send(0, 2, 0, "after it")
	w.restartWith(0, 1)
	w.receive(1, 2, unusedTag)
	wantData(t, w.send(0, 1, 0, long), long)
	w.send(0, 2, 0, "after it")
	if !w.processes[1].isLive() {
		t.Error("rank 1's context cannot end its receive")
	}
	wantData(t, w.receive(1, 0, 0), long)
}

func TestARankAtItsLimitKeepsUrgingEveryPeerThatItHasCopiesFor(t *testing.T) {
	w := loggedWorld(3, 1000)
	w.send(0, 1, 0, strings.Repeat("x", 800))
	w.processes[1].BeginClose(nil) // It will never take a checkpoint.
	w.send(0, 2, 0, "few")
	wantWaiting(t, w.send(0, 2, 0, "more than fits"))
	sender := w.processes[0]
	sender.urged = nil
	sender.Tick()
	if !slices.Contains(sender.urged, 2) {
		t.Errorf("it has urged ranks %v", sender.urged)
	}
}

func TestCopiesAreBoundedAndACheckpointFreesThem(t *testing.T) {
	const limit = 10 * (100 + overhead)
	w, data := loggedWorld(2, limit), strings.Repeat("x", 100)
	sender, receiver := w.processes[0], w.processes[1]
	fill := func() *Call {
		for i := range 10 {
			if len(sender.urged) > 0 && i < 5 {
				t.Fatalf("a checkpoint is urged after %d messages", i)
			}
			wantData(t, w.send(0, 1, 0, data), data)
			w.receive(1, 0, 0)
		}
		return w.send(0, 1, 0, data)
	}
	blocked := fill()
	wantWaiting(t, blocked)
	if len(sender.urged) == 0 || sender.urged[0] != 1 {
		t.Fatalf("the sender has urged ranks %v; want 1", sender.urged)
	}
	receiver.Saved(receiver.save(nil))
	w.settle()
	wantData(t, blocked, data)

	for w.receive(1, 0, 0); w.send(0, 1, 0, data).IsDone; {
		w.receive(1, 0, 0)
	}
	for range StuckTicks + 1 {
		sender.Tick()
	}
	wantFailure(t, sender, "rank 1, which has not called Checkpoint")
}

func TestAMessageThatNoLogCouldHoldIsRefusedAtOnce(t *testing.T) {
	w := loggedWorld(2, 500)
	w.send(0, 1, 0, strings.Repeat("x", 500))
	wantFailure(t, w.processes[0], "MUSTER_COPY_LIMIT")
}

func someCheckpoint() []byte {
	w := loggedWorld(2, 1<<20)
	w.send(0, 1, 0, "a copy")
	w.send(1, 0, 0, "not received")
	w.processes[0].save([]byte("the state"))
	return w.kept[0]
}

func TestACheckpointWithAnyByteChangedOrMissingIsNotUsed(t *testing.T) {
	kept := someCheckpoint()
	const records = frameSize // The contact follows the checkpoint's sum.
	restore := func(kept []byte) ([]byte, error) { return loggedWorld(2, 1<<20).processes[0].Restore(kept) }
	if state, err := restore(kept); err != nil || string(state) != "the state" {
		t.Fatalf("the whole checkpoint gives %q, %v", state, err)
	}
	for at := 1; at < len(kept)-records; at++ {
		if _, err := restore(kept[:at]); err == nil {
			t.Errorf("its first %d bytes are taken", at)
		}
		changed := bytes.Clone(kept)
		changed[at] ^= 1
		if _, err := restore(changed); err == nil && at < len(kept)-records-frameSize {
			t.Errorf("it is taken with byte %d changed", at)
		}
	}
}

func FuzzRestore(f *testing.F) {
	f.Add(someCheckpoint())
	f.Fuzz(func(t *testing.T, kept []byte) {
		state, err := loggedWorld(2, 1<<20).processes[0].Restore(kept)
		if err == nil && !bytes.Contains(kept, state) {
			t.Errorf("the state %q is not in what was kept", state)
		}
	})
}

// FuzzFrames gives any bytes to a rank that has calls under way, and copies.
func FuzzFrames(f *testing.F) {
	var seed []byte
	for _, one := range []frame{
		{kind: creditFrame, a: 70}, {kind: coveredFrame, a: 1}, {kind: helloFrame, a: 1}, {kind: offerFrame, a: 1, b: 3}, {kind: grantFrame, a: 1},
		{kind: dataFrame, a: 3, b: frameSize}, {}, {kind: withdrawFrame, a: 1}, {kind: dataFrame, a: goodbyeTag}, {kind: diedFrame}, {kind: probeFrame, b: 1},
	} {
		var encoded [frameSize]byte
		one.put(&encoded)
		seed = append(seed, encoded[:]...)
	}
	for mode := range uint8(3) {
		f.Add(mode, seed)
		f.Add(mode, seed[2*frameSize:])
	}
	f.Fuzz(func(t *testing.T, mode uint8, input []byte) {
		w := plainWorld(2)
		if mode%3 > 0 {
			w = loggedWorld(2, 1<<20)
		}
		p := w.processes[0]
		if mode%3 == 2 {
			p, _ = w.restart(0)
		}
		calls := []*Call{{Peer: 1, Data: []byte("small")}, {Peer: 1, Data: make([]byte, 2*testBudget)}, {Peer: AnySource, Tag: 3}}
		p.Send(calls[0], nil)
		p.Send(calls[1], nil)
		p.Receive(calls[2], nil)
		for p.keepRecord() {
		}
		p.Attach(1, &end{in: &pipe{data: input, hasEnded: true}, out: &pipe{capacity: 1 << 20}})
		var err error
		for err == nil {
			_, err = p.Poll(1)
		}
		p.Detach(1, err)
		p.Shut(err)
		for i, c := range calls {
			if !c.IsDone {
				t.Errorf("call %d still waits", i)
			}
		}
	})
}
