package protocol

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"
)

var (
	schedules = flag.Int("schedules", 2000, "how many seeded schedules to run")
	firstSeed = flag.Uint64("first", 0, "the seed of the first")
)

// An op is one call of a rank's program.
type op struct {
	isSend    bool
	peer, tag int
	length    int
}

// unusedTag is for a receive that only its context can end, and that is not tried again.
const unusedTag = 99

// drawPrograms returns programs that would not deadlock even if every send waited for its receive, or that overtake a few small messages.
func drawPrograms(chance *rand.Rand, size int, hasWildcards bool) [][]op {
	programs := make([][]op, size)
	for tag := range 5 + chance.IntN(30) {
		to, from, length := chance.IntN(size), chance.IntN(size), []int{0, 8, 8, 100, 700, 3000}[chance.IntN(6)]
		switch {
		case hasWildcards && chance.IntN(3) == 0:
			for sender := range size {
				if sender != to {
					programs[sender] = append(programs[sender], op{true, to, 100 + tag, length})
					programs[to] = append(programs[to], op{false, AnySource, 100 + tag, 0})
				}
			}
		case hasWildcards && chance.IntN(4) == 0:
			programs[to] = append(programs[to], op{false, []int{AnySource, from}[chance.IntN(2)], unusedTag, 0})
		case from == to || chance.IntN(4) == 0:
			programs[from] = append(programs[from], op{true, to, 1, 8}, op{true, to, 2, 8})
			programs[to] = append(programs[to], op{false, from, 2, 0}, op{false, from, 1, 0})
		default:
			programs[from] = append(programs[from], op{true, to, tag % 2, length})
			programs[to] = append(programs[to], op{false, from, []int{AnyTag, tag % 2}[chance.IntN(2)], 0})
		}
	}
	return programs
}

// A state is all that a rank's program has. Each message that it sends depends on every outcome so far.
type state struct {
	Next     int
	History  uint64
	Sent     map[string][]uint64 // the sums of the messages, by their receiver and tag
	Received map[string][]uint64 // by their sender and tag
}

func newState() state { return state{Sent: map[string][]uint64{}, Received: map[string][]uint64{}} }

func (s *state) note(outcome ...any) { s.History = xxhash.Sum64String(fmt.Sprint(s.History, outcome)) }

// A runner takes one process through its program. It tries a call again if its context ends.
type runner struct {
	*process
	state
	program   []op
	call      *Call
	isClosing bool
}

func (r *runner) step(ended error) (moved bool) {
	switch {
	case r.call == nil && r.Next < len(r.program):
		r.begin(r.program[r.Next], ended)
	case r.call == nil && !r.isClosing:
		r.isClosing = true
		r.BeginClose(nil)
	case r.call != nil && r.call.IsDone:
		r.finish(r.program[r.Next], r.call)
		r.call = nil
	default:
		return false
	}
	return true
}

// giveUp ends a receive that nothing else will.
func (r *runner) giveUp() (hasEnded bool) {
	if r.call == nil || r.call.Tag != unusedTag {
		return false
	}
	r.Cancel(r.call, context.DeadlineExceeded)
	return r.call.IsDone
}

func (r *runner) begin(o op, ended error) {
	r.call = &Call{Peer: o.peer, Tag: o.tag, Data: make([]byte, 200)}
	if o.isSend {
		r.call.Data = bytes.Repeat(fmt.Appendf(nil, "%016x", r.History), o.length/16+1)[:o.length]
	}
	switch {
	case ended == nil && r.takesShortcut(o):
		r.call.IsDone = true
	case o.isSend:
		r.Send(r.call, ended)
	default:
		r.Receive(r.call, ended)
	}
}

func (r *runner) takesShortcut(o op) bool {
	c := r.call
	if o.isSend || o.peer == AnySource {
		return o.isSend && r.SendAtOnce(c.Peer, c.Tag, c.Data)
	}
	tag, length, isReceived := r.ReceiveAtOnce(c.Peer, c.Tag, c.Data, 1)
	if isReceived {
		c.Tag, c.Data = tag, c.Data[:length]
	}
	return isReceived
}

func (r *runner) finish(o op, c *Call) {
	if o.tag == unusedTag && errors.Is(c.Err, ErrPeerGone) { // It has closed.
		r.Next++
		return
	}
	if c.Err != nil {
		if c.Err != context.Canceled && c.Err != context.DeadlineExceeded { //nolint:errorlint // A replay must give the very same error.
			panic(fmt.Sprintf("rank %d, call %d: %v", r.rank, r.Next, c.Err))
		}
		r.note(c.Err)
		if o.tag == unusedTag {
			r.Next++
		}
		return
	}
	list, key := r.Received, fmt.Sprint(c.Peer, " ", c.Tag)
	if o.isSend {
		list = r.Sent
	}
	list[key] = append(list[key], xxhash.Sum64(c.Data))
	r.note(key, list[key])
	r.Next++
	clear(c.Data) // The buffer is the program's again.
}

// A schedule is one run of some programs, with kills, checkpoints and ended contexts at random moments.
type schedule struct {
	*world
	chance   *rand.Rand
	programs [][]op
	runners  []*runner

	kills, cancels, delays int // that are left
}

func (s *schedule) run() (results []state) {
	for rank, p := range s.processes {
		s.runners = append(s.runners, &runner{process: p, state: newState(), program: s.programs[rank]})
	}
	for !s.isOver() {
		for range 40 {
			s.doAnything(s.chance.IntN(len(s.runners)))
		}
		if !s.doAll() && !s.isOver() {
			panic("the job hangs")
		}
	}
	for _, r := range s.runners {
		results = append(results, r.state)
	}
	return results
}

func (s *schedule) isOver() bool {
	for rank, r := range s.runners {
		if r.failure != "" {
			panic(fmt.Sprintf("rank %d %s", rank, r.failure))
		}
	}
	return !slices.ContainsFunc(s.runners, func(r *runner) bool {
		return s.processes[r.rank] == nil || !r.isClosing || !r.isLive() || len(r.unsafe) > 0
	})
}

func (s *schedule) doAll() (moved bool) {
	for rank := range s.runners {
		if s.processes[rank] == nil {
			s.revive(rank)
			moved = true
		}
		moved = s.runners[rank].step(nil) || s.runners[rank].giveUp() || moved
	}
	return s.turn() || moved
}

func (s *schedule) revive(rank int) {
	p, saved := s.restart(rank)
	s.runners[rank] = &runner{process: p, state: newState(), program: s.programs[rank]}
	if saved != nil {
		if err := json.Unmarshal(saved, &s.runners[rank].state); err != nil {
			panic(err)
		}
	}
}

func (s *schedule) doAnything(rank int) {
	r, peer := s.runners[rank], s.chance.IntN(len(s.runners))
	switch draw := s.chance.IntN(400); {
	case s.processes[rank] == nil:
	case draw < 2 && s.kills > 0:
		s.kills--
		s.killSome(rank)
	case draw < 8 && s.config.CopyLimit > 0 && r.call == nil && !r.isClosing:
		s.checkpoint(r)
	case draw < 28 && s.cancels > 0:
		s.cancels--
		ended := []error{context.Canceled, context.DeadlineExceeded}[draw%2]
		if r.call == nil {
			r.step(ended)
		} else {
			r.Cancel(r.call, ended)
		}
	case draw < 60 && s.delays > 0 && !r.isLive(): // However long a faithful replay waits, it is not taken for one that has diverged.
		s.delays--
		for range StuckTicks + 1 {
			r.Tick()
		}
	case draw < 160:
		r.step(nil)
	case draw < 180:
		r.keepRecord()
	case draw < 200:
		r.connect(peer)
	default:
		r.poll(peer)
	}
}

// killSome kills a rank, and each other with a chance of one in three, as the loss of a host does.
func (s *schedule) killSome(first int) {
	isSeen := s.chance.IntN(2) == 0
	for rank, p := range s.processes {
		if p != nil && (rank == first || s.chance.IntN(3) == 0) {
			s.kill(rank, isSeen)
		}
	}
}

func (s *schedule) checkpoint(r *runner) {
	saved, err := json.Marshal(r.state)
	if err != nil {
		panic(err)
	}
	c := r.save(saved)
	if s.kills > 0 && s.chance.IntN(8) == 0 { // It never hears that the checkpoint is safe.
		s.kills--
		s.kill(r.rank, true)
		return
	}
	r.Saved(c)
}

// checkAgreement finds out whether one run could have given all results: each rank has received just what its peers have sent.
func checkAgreement(results []state) error {
	for from, sender := range results {
		for key, sums := range sender.Sent {
			var to, tag int
			_, _ = fmt.Sscan(key, &to, &tag)
			if got := results[to].Received[fmt.Sprint(from, " ", tag)]; !slices.Equal(got, sums) {
				return fmt.Errorf("rank %d has sent rank %d the messages %x with tag %d, and that has received %x", from, to, sums, tag, got)
			}
		}
	}
	return nil
}

func runSchedule(seed uint64) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	chance := rand.New(rand.NewPCG(seed, 0))
	config := Config{Size: 1 + chance.IntN(5), Budget: 1000}
	isDeterministic := chance.IntN(3) == 0
	programs := drawPrograms(chance, config.Size, !isDeterministic)
	s := &schedule{chance: chance, programs: programs}
	if chance.IntN(5) > 0 {
		config.CopyLimit, s.kills, s.delays = 1<<20, chance.IntN(8), chance.IntN(50)
	}
	if !isDeterministic {
		s.cancels = chance.IntN(200)
	}
	s.world = newWorld(config, 20+chance.IntN(2000), chance)
	results := s.run()
	if isDeterministic {
		config.CopyLimit = 0
		undisturbed := (&schedule{world: newWorld(config, 1<<20, nil), chance: chance, programs: programs}).run()
		if !slices.EqualFunc(results, undisturbed, func(a, b state) bool { return a.History == b.History }) {
			return fmt.Errorf("the results are %v, and without faults %v", results, undisturbed)
		}
	}
	return checkAgreement(results)
}

func TestEveryScheduleGivesAResultThatAnUndisturbedRunCouldGive(t *testing.T) {
	failures := 0
	for seed := *firstSeed; seed < *firstSeed+uint64(*schedules) && failures < 10; seed++ {
		if err := runSchedule(seed); err != nil {
			t.Errorf("-first %d -schedules 1: %v", seed, err)
			failures++
		}
	}
}
