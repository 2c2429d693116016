package console

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/msg"
)

// fullBacklog is how much of a stream may wait behind the batches that are being written. Then it gets no more credit.
const fullBacklog = 512 << 10

// credit paces all ranks of a stream together, for outlets that they all write to.
type credit struct {
	listener Listener
	owed     [msg.Streams]map[int]int // owed is the credit that each node has yet to get.
	backlog  [msg.Streams]int         // backlog counts the bytes behind the batches that are being written.
}

func newCredit(listener Listener) credit {
	return credit{listener: listener, owed: [...]map[int]int{{}, {}}}
}

func (c *credit) earn(node int, stream msg.Stream, bytes int) {
	c.owed[stream][node] += bytes
	c.repay(node, stream)
}

// repay returns credit in lumps, and only while there is room for what it will bring.
func (c *credit) repay(node int, stream msg.Stream) {
	if owed := c.owed[stream][node]; owed >= msg.OutputWindow/4 && c.backlog[stream] < fullBacklog {
		delete(c.owed[stream], node)
		c.listener.Pace(node, msg.Credit{Stream: stream, Bytes: owed})
	}
}

func (c *credit) repayAll() {
	for stream := range msg.Streams {
		for _, node := range slices.Sorted(maps.Keys(c.owed[stream])) {
			c.repay(node, stream)
		}
	}
}

func (c *credit) forgive() {
	for _, owed := range c.owed {
		clear(owed)
	}
}
