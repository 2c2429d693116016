package soak

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A style is a way to run a job.
type style struct {
	name         string
	weight       int           // dear ones are drawn less often
	launchTime   time.Duration // roughly, until the first rank runs
	needsCluster bool
	arrange      func(*trial) // makes its nodes and its commands
}

var (
	local    = &style{"local", 6, 20 * time.Millisecond, false, arrangeLocal}
	cliques  = &style{"cliques", 4, 30 * time.Millisecond, false, arrangeCliques}
	scripts  = &style{"scripts", 2, 20 * time.Millisecond, false, arrangeScripts}
	standIn  = &style{"stand-in", 6, 100 * time.Millisecond, false, arrangeStandIn}
	shipped  = &style{"shipped", 1, 500 * time.Millisecond, true, arrangeShipped}
	ssh      = &style{"ssh", 2, 300 * time.Millisecond, true, arrangeSSH}
	launched = &style{"launched", 6, 60 * time.Millisecond, false, arrangeLaunched}
	joined   = &style{"joined", 8, 40 * time.Millisecond, false, arrangeJoined}

	byMpiexec = []*style{local, cliques, scripts, standIn, shipped, ssh, launched}
	allStyles = append([]*style{joined}, byMpiexec...)
)

// A node is a host of a job, or a join.
type node struct {
	name    string
	ranks   []int
	wire    *wire    // nil unless it is reached by TCP
	command *command // that shows its output
	severed bool     // from that command, so that the end of its output may be lost
	// lostKeeper says that its keeper was killed. That may still have had a new rank's pipes, and so all of its output.
	lostKeeper bool
}

// deal makes nodes with a few ranks each.
func (t *trial) deal(names ...string) {
	for _, name := range names {
		n := &node{name: name}
		for range max(1+t.rand.IntN(t.mostPerNode), t.leastPerNode) {
			n.ranks, t.size = append(n.ranks, t.size), t.size+1
		}
		t.nodes = append(t.nodes, n)
	}
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i+1))
	}
	return names
}

func (t *trial) hostList() string {
	var entries []string
	for _, n := range t.nodes {
		entries = append(entries, fmt.Sprintf("%s:%d", n.name, len(n.ranks)))
	}
	return strings.Join(entries, ",")
}

func (t *trial) mpiexec(options ...string) {
	if t.chance(4) {
		options = append(options, "-checkpoint-dir", t.file("litter/saved"))
	}
	if t.held && t.chance(4) {
		t.setenv("SOAK_DEAF", t.rand.IntN(t.size))
		options = append(options, "-grace", "100ms")
	}
	t.addCommand(t.nodes, slices.Concat([]string{t.path("bin/mpiexec"), "-n", fmt.Sprint(t.size)}, options))
}

func arrangeLocal(t *trial) {
	t.mostPerNode *= 3
	t.deal(must(os.Hostname()))
	t.mpiexec()
}

func arrangeCliques(t *trial) {
	t.mostPerNode, t.leastPerNode = 3*t.mostPerNode, max(t.leastPerNode, 3)
	t.deal(must(os.Hostname()))
	t.mpiexec("-cliques", fmt.Sprint(2+t.rand.IntN(2)))
}

// arrangeScripts has the ranks run pmiserv's put, barrier and get, so that those are struck too.
func arrangeScripts(t *trial) {
	t.setenv("SOAK_TRADE", "pmiserv")
	t.setenv("MUSTER_SERVER", t.servers.resident.address)
	t.deal(must(os.Hostname()))
	t.mpiexec()
}

func arrangeStandIn(t *trial) {
	t.deal(numbered("far", 1+t.rand.IntN(3))...)
	options := []string{"-launcher-exec", t.path("bin/login.sh"), "-hosts", t.hostList()}
	t.isChain = t.chance(3)
	if t.isChain {
		options = append(options, "-fanout", "1")
	}
	t.mpiexec(options...)
}

// arrangeShipped has a host that lacks Muster, and is sent a copy.
func arrangeShipped(t *trial) {
	t.setenv("PATH", os.Getenv("PATH"))
	t.deal("far1")
	t.mpiexec("-launcher-exec", t.path("bin/login.sh"), "-hosts", t.hostList(), "-hybrid-hosts")
}

func arrangeSSH(t *trial) {
	t.deal(numbered("node", 1+t.rand.IntN(clusterNodes))...)
	var config []byte
	for _, n := range t.nodes {
		n.wire = newWire(n.name + ":22")
		config = fmt.Appendf(config, "Host %s\nHostName 127.0.0.1\nPort %d\nKexAlgorithms curve25519-sha256\n", n.name, n.wire.address().Port)
	}
	check(os.WriteFile(t.file("ssh_config"), config, 0o600))
	t.mpiexec("-bootstrap-exec-args", "-F "+t.file("ssh_config"), "-hosts", t.hostList())
}

func arrangeLaunched(t *trial) {
	var allowed unix.CPUSet
	check(unix.SchedGetaffinity(0, &allowed))
	cpu := t.rand.IntN(64)
	for !allowed.IsSet(cpu) {
		cpu = (cpu + 1) % 1024
	}
	t.deal(numbered("", 1+t.rand.IntN(3))...)
	var slots []string
	for _, n := range t.nodes {
		n.wire = newWire(t.servers.launcher.address)
		n.name = n.wire.address().String()
		slots = append(slots, slices.Repeat([]string{fmt.Sprint(n.name, ":", cpu)}, len(n.ranks))...)
	}
	t.mpiexec("-hosts", strings.Join(slots, ","))
}

func arrangeJoined(t *trial) {
	t.deal(numbered("join", min(1+t.rand.IntN(4), t.mostJoins))...)
	for _, n := range t.nodes {
		n.wire = newWire(t.servers.resident.address)
		t.addCommand([]*node{n}, []string{
			t.path("bin/pmiserv"), "join", "-server", n.wire.address().String(), "-job", t.mark,
			"-n", fmt.Sprint(t.size), "-rank", fmt.Sprint(n.ranks[0]), "-ppn", fmt.Sprint(len(n.ranks)),
		})
	}
}
