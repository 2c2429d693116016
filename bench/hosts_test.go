package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/launch/ssh"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/kvs"
)

// valueSize is that of testdata/load.c.
const valueSize = 128

var agentTypes = overlay.Types()

// A traffic is what has crossed a link.
type traffic struct {
	down, up   int64 // bytes
	roundTrips int   // of the nearest node; those of the nodes beyond it overlap them
}

func (t *traffic) add(more traffic) {
	t.down, t.up, t.roundTrips = t.down+more.down, t.up+more.up, t.roundTrips+more.roundTrips
}

// A hop is a host's end of the link above it.
type hop struct {
	*simulation
	node  int
	agent int // its pid, if it is real

	in           *bufio.Reader
	lastOrder    bytes.Buffer // as it came, so that it is passed on with its shared part left out if it was
	out          io.Writer
	above        *link.Link
	target       overlay.Address // that orders are for
	phase        int
	hasExchanged bool

	mutex   sync.Mutex
	counted traffic
	asked   bool // its node has had an order that it must answer
}

func (h *hop) count(more traffic) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.counted.add(more)
}

func (h *hop) take() (t traffic) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	t, h.counted = h.counted, traffic{}
	return t
}

func (h *hop) Read(data []byte) (int, error) {
	n, err := h.in.Read(data)
	h.lastOrder.Write(data[:n])
	h.count(traffic{down: int64(n)})
	return n, err
}

func (h *hop) Write(data []byte) (int, error) {
	h.count(traffic{up: int64(len(data))})
	return h.out.Write(data)
}

func (*hop) Close() error { return nil }

// turn counts a round trip when a report of the hop's own node follows an order.
func (h *hop) turn(node int, message any) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	switch message.(type) {
	case msg.Launch, msg.FenceDone, msg.Finish:
		h.asked = h.asked || node == h.node
	case msg.Report, overlay.ReportBatch:
		if h.asked && node == h.node {
			h.asked = false
			h.counted.roundTrips++
		}
	}
}

// beHost takes over the streams of a login.
func (s *simulation) beHost(login, node int) error {
	stdin, inErr := os.Open(fmt.Sprintf("/proc/%d/fd/0", login))
	stdout, outErr := os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", login), os.O_WRONLY, 0)
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	defer stdin.Close()
	defer stdout.Close()
	h := &hop{simulation: s, node: node, in: bufio.NewReaderSize(stdin, 64<<10)}
	var mark, line string
	for isInside := false; !isInside || line != "}\n"; { // bootstrap.sh is one block, and comes last
		isInside = isInside || line == "{\n"
		var err error
		line, err = h.in.ReadString('\n')
		if err != nil {
			return err
		} else if value, found := strings.CutPrefix(line, "mark="); found {
			mark = strings.Trim(value, "'\n")
		}
	}
	_, err := fmt.Fprintf(stdout, "%s begun\n%[1]s ready\n", mark)
	h.out = ssh.Framed(stdout, mark)
	if err == nil {
		h.above, err = link.Open(h)
	}
	if err == nil && s.isReal(node) {
		err = h.relayToAgent()
	} else if err == nil {
		err = h.playBranch()
	}
	// The host above hangs up when it has heard enough. If that was too soon, mpiexec fails.
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

// next returns the next order. On a link of mpiexec's own, the first that ends a phase waits for the measurements.
func (h *hop) next() (any, error) {
	h.lastOrder.Reset()
	order, err := h.above.Read(agentTypes)
	endsPhase := false
	switch order := order.(type) {
	case overlay.Address:
		h.target = order
	case msg.FenceDone:
		endsPhase = h.phase == 0 || (h.phase == 1 && len(order.Changes) == 0 && h.hasExchanged)
		h.hasExchanged = h.hasExchanged || len(order.Changes) > 0
	case msg.Finish:
		endsPhase = h.phase == 2
	}
	if endsPhase && h.node < h.fanout {
		h.reached[h.phase].Done()
		<-h.passed[h.phase]
		h.phase++
	}
	h.turn(h.target.Node, order)
	return order, err
}

func (h *hop) relayToAgent() error {
	agent := exec.Command(testenv.Mpiexec(h.t), launch.AgentFlag)
	agent.Stderr = os.Stderr
	stdin, inErr := agent.StdinPipe()
	stdout, outErr := agent.StdoutPipe()
	if err := errors.Join(inErr, outErr, agent.Start()); err != nil {
		return err
	}
	h.simulation.mutex.Lock()
	h.agent, h.path = agent.Process.Pid, append(h.path, h)
	h.simulation.mutex.Unlock()
	below, err := link.Open(struct {
		io.Reader
		io.WriteCloser
	}{bufio.NewReader(stdout), stdin})
	if err != nil {
		return err
	}
	go func() {
		defer stdin.Close()
		for {
			if _, err := h.next(); err != nil {
				return
			}
			if _, err := h.lastOrder.WriteTo(stdin); err != nil {
				return
			}
		}
	}()
	for from := 0; err == nil; {
		var report any
		report, err = below.Read(agentTypes)
		if err == nil {
			if route, isRoute := report.(overlay.Address); isRoute {
				from = route.Node
			}
			h.turn(from, report)
			err = h.above.Write(report)
		}
	}
	if failure := agent.Wait(); failure != nil {
		return failure
	}
	return err
}

// playBranch answers for every node beyond the link, as their ranks of `load shared` would have them do.
func (h *hop) playBranch() error {
	buffered := bufio.NewWriterSize(h.out, 64<<10)
	h.out = buffered
	nodes := map[overlay.Address]*playedNode{}
	for {
		order, err := h.next()
		if err != nil {
			return err
		}
		if nodes[h.target] == nil {
			nodes[h.target] = new(playedNode)
		}
		if reports := nodes[h.target].obey(order); len(reports) > 0 {
			for _, report := range append([]any{h.target}, inBatches(reports)...) {
				_ = h.above.Write(report) // Flush has the error
			}
			if err := buffered.Flush(); err != nil {
				return err
			}
		}
	}
}

// playedBatch is how many reports a played node gets into one batch. A real one has as many as come within 10 ms.
const playedBatch = 16

// inBatches returns the messages that an agent makes of reports.
func inBatches(reports []any) (messages []any) {
	var batch overlay.ReportBatch
	count := 0
	for i, report := range reports {
		isRoutine := batch.Add(report.(msg.Report))
		if isRoutine {
			count++
		}
		if count > 0 && (!isRoutine || count == playedBatch || i == len(reports)-1) {
			messages = append(messages, batch)
			batch, count = overlay.ReportBatch{}, 0
		}
		if !isRoutine {
			messages = append(messages, report)
		}
	}
	return messages
}

type playedNode struct {
	msg.Launch
	fences int
}

func (n *playedNode) obey(order any) (reports []any) {
	forEachRank := func(report func(msg.Proc) any) {
		for _, rank := range n.Ranks {
			reports = append(reports, report(msg.Proc{Group: n.Group, Rank: rank}))
		}
	}
	switch order := order.(type) {
	case msg.Launch:
		n.Launch = order
		forEachRank(func(p msg.Proc) any { return msg.Started{Proc: p, PID: 100_000 + p.Rank} })
		reports = append(reports, msg.Launched{Group: n.Group})
		forEachRank(func(p msg.Proc) any { return msg.Inited{Proc: p} })
		return append(reports, msg.Fence{})
	case msg.FenceDone:
		n.fences++
		switch n.fences {
		case 1:
			return []any{msg.Fence{Puts: n.addresses(), Version: kvs.Version(len(n.Ranks))}}
		case 2:
			return []any{msg.Fence{Version: kvs.Version(len(n.Ranks))}}
		}
		forEachRank(func(p msg.Proc) any { return msg.Finalized{Proc: p} })
		forEachRank(func(p msg.Proc) any { return msg.Output{Proc: p, Stream: msg.Stdout} })
		forEachRank(func(p msg.Proc) any { return msg.Output{Proc: p, Stream: msg.Stderr} })
		forEachRank(func(p msg.Proc) any { return msg.Exited{Proc: p, CPU: 1e7, PeakMemory: 1e6} })
	case msg.Finish:
		return []any{msg.Done{}}
	}
	return reports
}

func (n *playedNode) addresses() (puts []kvs.Pair) {
	for _, rank := range n.Ranks {
		key := fmt.Sprintf("addr-%d-0", rank)
		puts = append(puts, kvs.Pair{Key: key, Value: key + strings.Repeat(string(rune('a'+rank%26)), valueSize-len(key))})
	}
	return puts
}
