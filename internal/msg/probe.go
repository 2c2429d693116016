package msg

import "time"

// A Depth is how much a [Probe] asks for. Each includes the ones before it.
type Depth uint8

// The depths.
const (
	Waits Depth = iota // who waits in which barrier
	Usage
	Stacks
)

// Patience is how long a node may take over a probe.
func (d Depth) Patience() time.Duration {
	return [...]time.Duration{time.Second, 3 * time.Second, time.Minute}[min(d, Stacks)]
}

// Probe asks a node what its ranks are doing. It answers with [Probed].
type Probe struct {
	ID    uint64
	Depth Depth
}

// Probed has a sample of each rank that there is something to say of.
type Probed struct {
	ID      uint64
	Waits   []Wait
	Samples []Sample
}

// A Wait is a node's ranks that are in one barrier.
type Wait struct {
	Barrier Barrier
	Waited  map[int]time.Duration // by rank of the barrier's group
}

// A Sample is what a running rank, with all that it has started, is like just now.
type Sample struct {
	Proc
	CPU       time.Duration
	Memory    int64    // resident bytes
	Stack     []string // of its main thread, outermost call first
	NoStack   string   // why it has none
	StackNote string   // what the stack lacks, and why
}

func (Probe) isOrder()   {}
func (Probed) isReport() {}
