package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// quickMixes is how many mixes the short soak has.
const quickMixes = 3

// mixGrace leaves a rank time to save, even on busy CPUs.
const mixGrace = "2s"

// A program is what the ranks of a mix run.
type program struct {
	Name, Path string
	Family     programFamily
}

type programFamily int

const (
	shell programFamily = iota
	mpich
	openMPI
)

var shellProgram = program{Name: "shell", Path: "testdata/mixed.sh", Family: shell}

// A feature is an option of mpiexec, or a habit of the ranks. The names are those of internal/simulation.
type feature string

const (
	restartsJob     feature = "-max-restarts"
	restartsRanks   feature = "-restart rank"
	runsOn          feature = "-disable-auto-cleanup"
	lastCheckpoint  feature = "-checkpoint-signal"
	manyCheckpoints feature = "-checkpoint-interval"
	torch           feature = "-torch"
	timesOut        feature = "-timeout"
	stdinFile       feature = "a file on stdin"
	stdinPipe       feature = "a pipe on stdin"
	stdinToAll      feature = "-stdin all"
	ownFiles        feature = "a file for each rank"
	ownPipes        feature = "a named pipe for each rank"
	spawns          feature = "rank 0 spawns"
	floods          feature = "ranks write much"
)

// A reach says how a mix gets to other hosts.
type reach string

const (
	nowhere   reach = "local"
	byStandIn reach = "stand-in"
	bySSH     reach = "ssh"
)

// A host is an entry of a mix's host list. It is a spare if the hosts before it have slots for all ranks.
type host struct {
	name   string
	slots  int
	isHere bool
	wire   *wire // Only a host that is reached by ssh has one.
}

// A mix is one job with options drawn at random, and the one to three mishaps that are to strike it.
type mix struct {
	*job
	isQuick      bool // It has no ssh, no interval that makes it use up its grace, and no mishap that lasts for seconds.
	program      program
	reach        reach
	hosts        []*host
	size, rounds int
	features     []feature
	mishaps      []mishap
	options      []string

	mixRun
}

func drawMix(j *job) *mix {
	p := shellProgram
	if len(j.MPIPrograms) > 0 && j.chance(6) {
		p = pick(j, j.MPIPrograms...)
	}
	return drawMixOf(j, p, false)
}

// drawQuickMix gives the programs a turn each.
func drawQuickMix(j *job, turn int) *mix {
	programs := append([]program{shellProgram}, j.MPIPrograms...)
	return drawMixOf(j, programs[turn%len(programs)], true)
}

func drawMixOf(j *job, p program, isQuick bool) *mix {
	m := &mix{job: j, program: p, isQuick: isQuick, rounds: 1 + j.below(3)}
	m.row = "mixed: " + p.Name
	m.drawHosts()
	m.drawFeatures()
	for range 1 + m.below(3) {
		m.mishaps = append(m.mishaps, m.drawMishap())
	}
	m.maybeReadLast()
	if m.expects(readerStuck) || m.expects(readerSlow) { // Only a full pipe makes that felt.
		m.maybe(2, floods)
	} else {
		m.maybe(30, floods)
	}
	m.chooseOptions()
	m.instructRanks()
	return m
}

func (m *mix) has(f feature) bool { return slices.Contains(m.features, f) }

// maybe adds one of the choices, or none. Each has a chance of one in n.
func (m *mix) maybe(n int, choices ...feature) {
	drawn := m.below(n)
	if drawn < len(choices) {
		m.features = append(m.features, choices[drawn])
	}
}

func (m *mix) drawHosts() {
	m.reach = pick(m, nowhere, byStandIn, byStandIn, byStandIn, byStandIn, bySSH)
	if m.reach == bySSH && (m.isQuick || !m.OnCluster) {
		m.reach = byStandIn
	}
	var names []string
	switch m.reach {
	case byStandIn:
		names = numbered("far", 1+m.below(4))
	case bySSH:
		names = numbered("node", clusterNodes)
	}
	for _, name := range names {
		m.hosts = append(m.hosts, &host{name: name})
	}
	if m.reach == nowhere || m.chance(3) {
		m.hosts = slices.Insert(m.hosts, m.below(len(m.hosts)+1), &host{name: must(os.Hostname()), isHere: true})
	}

	allSlots := 0
	for _, h := range m.hosts {
		h.slots = 1 + m.below(2)
		if len(m.hosts) == 1 {
			h.slots += 2
		}
		allSlots += h.slots
	}
	m.size = max(2, allSlots-m.below(4))
	if m.program.Family != shell {
		m.size = min(m.size, 2+m.below(3))
	}
	if m.program.Family == mpich { // MPICH 4.0 may hang in MPI_Finalize across hosts, so each host can take the whole job.
		for _, h := range m.hosts {
			h.slots = m.size
		}
	}
}

func (m *mix) drawFeatures() {
	if m.program.Family == shell {
		m.maybe(5, restartsJob, restartsJob, restartsRanks, runsOn)
	} else { // No MPI library lets a rank rejoin.
		m.maybe(6, restartsJob, restartsJob, restartsJob, runsOn)
	}
	if m.isQuick {
		m.maybe(2, lastCheckpoint)
	} else {
		m.maybe(4, lastCheckpoint, manyCheckpoints)
	}
	m.maybe(4, stdinFile, stdinPipe)
	m.maybe(3, stdinToAll)
	m.maybe(6, ownFiles, ownPipes)
	m.maybe(4, torch)
	m.maybe(8, timesOut)
	if m.program.Family != mpich { // MPICH 4.0 cannot spawn over UCX.
		m.maybe(4, spawns)
	}
	if m.program.Family != shell && m.has(runsOn) { // A collective waits for a dead rank for ever.
		m.features = append(m.features, timesOut)
	}
}

func (m *mix) addOptions(words ...string) { m.options = append(m.options, words...) }

func (m *mix) addOptionsFor(f feature, words ...string) {
	if m.has(f) {
		m.addOptions(words...)
	}
}

func (m *mix) chooseOptions() {
	var entries []string
	for _, h := range m.hosts {
		entries = append(entries, fmt.Sprint(h.name, ":", h.slots))
	}
	m.addOptions("-n", fmt.Sprint(m.size), "-hosts", strings.Join(entries, ","), "-host-timeout", shortTimeout, "-grace", mixGrace)
	switch m.reach {
	case byStandIn:
		m.addOptions("-launcher-exec", m.path("bin/login.sh"))
	case bySSH:
		m.addOptions("-bootstrap-exec-args", "-F "+m.file("ssh_config"))
	}
	if m.reach != nowhere && m.chance(2) {
		m.addOptions("-fanout", pick(m, "1", "2"))
	}
	restarts := fmt.Sprint(1 + m.below(3))
	m.addOptionsFor(restartsJob, "-max-restarts", restarts)
	m.addOptionsFor(restartsRanks, "-max-restarts", restarts, "-restart", "rank")
	m.addOptionsFor(runsOn, "-disable-auto-cleanup")
	m.addOptionsFor(lastCheckpoint, "-checkpoint-signal", "USR2")
	m.addOptionsFor(manyCheckpoints, "-checkpoint-signal", "USR2", "-checkpoint-interval", pick(m, "50ms", "200ms"))
	m.addOptionsFor(torch, "-torch")
	m.addOptionsFor(timesOut, "-timeout", pick(m, 100*time.Millisecond, 400*time.Millisecond, 2*time.Second).String())
	m.addOptionsFor(stdinToAll, "-stdin", "all")
	m.addOptionsFor(ownFiles, "-outfile-pattern", m.file("out/%g.%r"))
	m.addOptionsFor(ownPipes, "-outfile-pattern", m.file("out/%g.%r"))
	m.addOptions(m.path("bin", filepath.Base(m.program.Path)))
}

// instructRanks sets the variables that both programs read.
func (m *mix) instructRanks() {
	m.setenv("SOAK_ROUNDS", m.rounds)
	m.setenv("SOAK_LOAD_MS", pick(m, 0, 0, 100))
	m.setenv("SOAK_WORK_MS", pick(m, 10, 50, 100))
	m.setenv("SOAK_SAVE_MS", pick(m, 0, 200))
	switch {
	case m.expects(readerLast):
		m.setenv("SOAK_LINES", linesPastAllBuffers)
	case m.has(floods):
		m.setenv("SOAK_LINES", 200+m.below(200))
	default:
		m.setenv("SOAK_LINES", 1+m.below(4))
	}
	if m.has(lastCheckpoint) {
		m.setenv("SOAK_SAVES", "last")
	} else if m.has(manyCheckpoints) {
		m.setenv("SOAK_SAVES", "often")
	}
	if m.has(stdinToAll) {
		m.setenv("SOAK_READERS", "all")
	} else {
		m.setenv("SOAK_READERS", 0)
	}
	if m.has(spawns) {
		m.setenv("SOAK_SPAWN_ROUND", 1+m.below(m.rounds))
	}
	if m.has(restartsRanks) {
		m.setenv("SOAK_REJOINS", "yes")
	}
	m.setenv("HOME", m.file(""))                         // Open MPI 5 does not start without one.
	if m.program.Family == openMPI && m.reach != bySSH { // Open MPI leaves out loopback, which may be the only network.
		m.setenv("OMPI_MCA_btl_tcp_if_include", "lo")
	}
	if m.program.Family == openMPI && m.reach == byStandIn { // Stand-in hosts would take each other's shared memory.
		m.setenv("OMPI_MCA_btl", "self,tcp")
	}
}
