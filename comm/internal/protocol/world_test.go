package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
)

// A pipe is one direction of a made-up stream.
type pipe struct {
	data     []byte
	capacity int
	hasEnded bool
}

// An end is a stream that moves a random part of what it could, if it has a source of chance.
type end struct {
	in, out *pipe
	chance  *rand.Rand
}

func newStream(capacity int, chance *rand.Rand) (one, other *end) {
	there, back := &pipe{capacity: capacity}, &pipe{capacity: capacity}
	return &end{back, there, chance}, &end{there, back, chance}
}

func (e *end) some(n int) int {
	if e.chance == nil || n == 0 || e.chance.IntN(3) > 0 {
		return n
	}
	return 1 + e.chance.IntN(n)
}

func (e *end) Write(head, body []byte) int {
	all := append(bytes.Clone(head), body...)
	n := e.some(min(len(all), e.out.capacity-len(e.out.data)))
	e.out.data = append(e.out.data, all[:n]...)
	return n
}

func (e *end) Read(into []byte) (int, error) {
	if len(e.in.data) == 0 && e.in.hasEnded {
		return 0, errStreamEnded
	}
	n := copy(into, e.in.data[:e.some(len(e.in.data))])
	e.in.data = e.in.data[n:]
	return n, nil
}

func (e *end) Peek(int) []byte    { return e.in.data[:e.some(len(e.in.data))] }
func (e *end) Discard(length int) { e.in.data = e.in.data[length:] }

var errStreamEnded = errors.New("the stream has ended")

// A process is one start of a rank: an engine, with a made-up host around it.
type process struct {
	*Engine
	world *world
	rank  int
	ends  map[int]*end
	wants map[int]bool

	unsafe     [][]byte // records on their way to the job
	urged      []int
	isCaughtUp bool
	failure    string
}

func (p *process) Connect(peer int)     { p.wants[peer] = true }
func (p *process) Record(record []byte) { p.unsafe = append(p.unsafe, bytes.Clone(record)) }
func (p *process) Urge(peer int)        { p.urged = append(p.urged, peer) }
func (p *process) CaughtUp()            { p.isCaughtUp = true }
func (p *process) Fail(cause string)    { p.failure = cause }

// A world is the ranks of a made-up job, and what the job keeps for them.
type world struct {
	config    Config
	capacity  int
	chance    *rand.Rand // nil for streams that move all that they can
	processes []*process // nil for a rank that is down
	kept      [][]byte
}

func newWorld(config Config, capacity int, chance *rand.Rand) *world {
	config.Longest = 1 << 20
	w := &world{config: config, capacity: capacity, chance: chance, processes: make([]*process, config.Size), kept: make([][]byte, config.Size)}
	for rank := range w.processes {
		w.start(rank).isCaughtUp = true
	}
	return w
}

func (w *world) start(rank int) *process {
	p := &process{world: w, rank: rank, ends: map[int]*end{}, wants: map[int]bool{}}
	config := w.config
	config.Rank, config.Host = rank, p
	p.Engine = New(config)
	w.processes[rank] = p
	return p
}

func (w *world) restart(rank int) (p *process, state []byte) {
	p = w.start(rank)
	state, err := p.Restore(bytes.Clone(w.kept[rank]))
	if err != nil {
		panic(err)
	}
	for _, other := range w.processes { // The job tells them that it has moved.
		if other != nil && other != p && other.peers[rank] != nil {
			other.detach(rank)
		}
	}
	return p, state
}

// kill lets the peers see the end, unless the rank's host is cut off.
func (w *world) kill(rank int, isSeen bool) {
	for _, e := range w.processes[rank].ends {
		e.out.hasEnded = isSeen
	}
	w.processes[rank] = nil
}

func (p *process) detach(peer int) {
	delete(p.ends, peer)
	p.Detach(peer, errStreamEnded)
}

// connect makes a link that the process has asked for, if it can.
func (p *process) connect(peer int) bool {
	other := p.world.processes[peer]
	if !p.wants[peer] || other == nil {
		return false
	}
	one, two := newStream(p.world.capacity, p.world.chance)
	if other == p {
		one.in = one.out
	} else {
		other.attach(p.rank, two)
	}
	p.attach(peer, one)
	return true
}

func (p *process) attach(peer int, e *end) {
	delete(p.wants, peer)
	p.ends[peer] = e
	p.Attach(peer, e)
}

func (p *process) poll(peer int) bool {
	if p.ends[peer] == nil {
		return false
	}
	moved, err := p.Poll(peer)
	switch {
	case errors.Is(err, errStreamEnded):
		p.detach(peer)
	case err != nil:
		panic(fmt.Sprintf("rank %d reads from rank %d: %v", p.rank, peer, err))
	}
	return moved || err != nil
}

// keepRecord has the job take the oldest record that is on its way.
func (p *process) keepRecord() bool {
	if len(p.unsafe) == 0 {
		return false
	}
	record := p.unsafe[0]
	p.unsafe = p.unsafe[1:]
	p.world.kept[p.rank] = append(p.world.kept[p.rank], record...)
	p.RecordsSafe(len(record))
	return true
}

// save takes a checkpoint, as far as the job's commit.
func (p *process) save(state []byte) *Checkpoint {
	for p.keepRecord() {
	}
	var image bytes.Buffer
	c := p.Checkpoint(state)
	if err := c.Write(&image); err != nil {
		panic(err)
	}
	p.world.kept[p.rank] = image.Bytes()
	return c
}

// release is the job's, for when no rank is behind.
func (w *world) release() (hasReleased bool) {
	for _, p := range w.processes {
		if p == nil || !p.isCaughtUp {
			return false
		}
	}
	for _, p := range w.processes {
		if !p.isLive() {
			p.Release()
			hasReleased = true
		}
	}
	return hasReleased
}

// turn does one round of all that can happen by itself, and reports whether anything did.
func (w *world) turn() (moved bool) {
	for _, p := range w.processes {
		for peer := 0; p != nil && peer < len(w.processes); peer++ {
			moved = p.connect(peer) || moved
			moved = p.poll(peer) || moved
			moved = p.keepRecord() || moved
		}
	}
	return w.release() || moved
}

func (w *world) settle() {
	for w.turn() {
	}
}

func (w *world) send(from, to, tag int, data string) *Call {
	c := &Call{Peer: to, Tag: tag, Data: []byte(data)}
	w.processes[from].Send(c, nil)
	w.settle()
	return c
}

func (w *world) receive(at, from, tag int) *Call {
	c := &Call{Peer: from, Tag: tag}
	w.processes[at].Receive(c, nil)
	w.settle()
	return c
}
