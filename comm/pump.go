package comm

import (
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/comm/internal/protocol"
	"github.com/muster/muster/comm/internal/transport"
)

// napTime is how often the background goroutine polls while the program is making calls.
const napTime = 2 * time.Millisecond

// A pump moves bytes between the engine and the links, and has the lock that guards both.
//
// A call that has to wait polls for a moment itself, and then sleeps. A background goroutine does the polling for the sleepers,
// and while the program computes. It blocks in the poller only when the calls have paused, since each message would wake it.
//
// Invariant: the background goroutine is either due to run within napTime, or is blocked with every link armed and nothing changed
// since. It does not nap while a call sleeps and none polls.
type pump struct {
	mu     sync.Mutex
	engine *protocol.Engine
	poller *transport.Poller
	lost   func(peer int) // is told of a link that has ended, before the engine is

	links       []peerLink
	byRank      []transport.Link
	needsPoller int // links
	events      transport.Events

	isSpinning bool     // some call is
	patience   patience // belongs to that call
	sleepers   int
	wasUsed    bool // by a call, since the last nap
	isBlocked  bool
	isStopping bool
	endNap     chan struct{}
	stopped    chan struct{}

	released chan struct{} // is closed once contexts can end calls
	unused   []*waiter
}

type peerLink struct {
	transport.Link
	peer int
}

func newPump(size int) (*pump, error) {
	poller, err := transport.NewPoller()
	return &pump{
		poller: poller, byRank: make([]transport.Link, size),
		endNap: make(chan struct{}, 1), stopped: make(chan struct{}), released: make(chan struct{}),
	}, err
}

// lock is for all but the background goroutine, which it wakes, since the links may not stay armed.
func (p *pump) lock() {
	p.mu.Lock()
	if p.isBlocked {
		p.isBlocked = false
		p.poller.Ring()
	}
}

func (p *pump) unlock() {
	if p.sleepers > 0 && !p.isSpinning {
		p.nudge()
	}
	p.mu.Unlock()
}

func (p *pump) nudge() {
	select {
	case p.endNap <- struct{}{}:
	default:
	}
}

// do runs a function under the lock, for a goroutine that is not in a call.
func (p *pump) do(change func()) {
	p.lock()
	defer p.unlock()
	change()
	p.nudge()
}

func (p *pump) attach(peer int, link transport.Link) {
	old := p.byRank[peer]
	p.engine.Attach(peer, link)
	if old != nil {
		p.remove(peer)
	}
	p.byRank[peer], p.links = link, append(p.links, peerLink{link, peer})
	if link.NeedsPoller() {
		p.needsPoller++
	}
}

func (p *pump) detach(peer int, cause error) {
	if p.byRank[peer] != nil {
		p.remove(peer)
	}
	p.lost(peer)
	p.engine.Detach(peer, cause)
}

func (p *pump) remove(peer int) {
	link := p.byRank[peer]
	if link.NeedsPoller() {
		p.needsPoller--
	}
	p.byRank[peer], p.links = nil, slices.DeleteFunc(p.links, func(l peerLink) bool { return l.peer == peer })
	link.Close()
}

func (p *pump) poll(peer int) (moved bool) {
	moved, err := p.engine.Poll(peer)
	if err != nil {
		p.detach(peer, err)
	}
	return moved || err != nil
}

// sweep polls the links that are ready.
func (p *pump) sweep() (moved bool) {
	for i := len(p.links) - 1; i >= 0; i-- { // A poll may remove its link.
		if link := p.links[i]; link.IsReady() {
			moved = p.poll(link.peer) || moved
		}
	}
	return moved
}

func (p *pump) lookAndSweep() (moved bool) {
	if p.needsPoller > 0 {
		p.poller.Look(&p.events)
		p.wake(&p.events)
	}
	return p.sweep()
}

func (p *pump) wake(events *transport.Events) {
	for peer := range events.Peers() {
		if link := p.byRank[peer]; link != nil {
			link.Woken()
		}
	}
}

// run is the background goroutine.
func (p *pump) run() {
	defer close(p.stopped)
	nap := time.NewTimer(napTime)
	var events transport.Events
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.isStopping {
		switch {
		case p.isSpinning || (p.wasUsed && p.sleepers == 0):
			p.wasUsed = false
			p.mu.Unlock()
			nap.Reset(napTime)
			select {
			case <-nap.C:
			case <-p.endNap:
			}
			p.mu.Lock()
			if !p.isSpinning && p.sleepers == 0 { // The calls may be sends that never have to wait.
				p.poller.Look(&events)
				p.wake(&events)
				p.sweep()
			}
		case p.armAndSweep():
			p.mu.Unlock()
			p.mu.Lock()
			p.lookAndSweep()
		default:
			p.isBlocked = true
			p.mu.Unlock()
			p.poller.Wait(&events)
			p.mu.Lock()
			p.isBlocked = false
			p.wake(&events)
			p.sweep()
		}
	}
}

func (p *pump) armAndSweep() (moved bool) {
	for _, link := range p.links {
		link.Arm()
	}
	return p.sweep()
}

// stop ends the background goroutine, and closes the links.
func (p *pump) stop() {
	p.do(func() { p.isStopping = true })
	<-p.stopped
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, link := range p.links {
		link.Close()
	}
	p.links = nil
	clear(p.byRank)
	p.poller.Close()
}
