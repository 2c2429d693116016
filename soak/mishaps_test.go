package soak

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// A mishap is a fault of a mix. The mishaps of one mix strike independently, and so may overlap.
type mishap struct {
	kind   *mishapKind
	step   int           // It waits for this step of the journal.
	delay  time.Duration // Then it waits for this long.
	length time.Duration // This is how long a stall or the like lasts.
	rand   *rand.Rand    // It has its own, since it has its own goroutine.
}

func (p mishap) below(n int) int { return p.rand.IntN(n) }

type mishapKind struct {
	name   string
	class  mishapClass
	weight int
	needs  []reach // It is drawn for these alone, or for all if there are none.
	// strike notes a blow if it finds a victim, and returns when the mishap is over.
	strike func(*mix, mishap)
}

// A mishapClass says what may be expected of a job afterwards.
type mishapClass int

const (
	isDeath     mishapClass = iota // One rank dies.
	isSignal                       // All ranks are to get their grace.
	isBreakdown                    // Some ranks may be lost at once.
	isHarmless                     // The job is to succeed.
)

var (
	withOtherHosts = []reach{byStandIn, bySSH}

	agentKilled  = &mishapKind{"agent killed", isBreakdown, 3, withOtherHosts, (*mix).killAgent}
	keeperKilled = &mishapKind{"keeper killed", isBreakdown, 1, nil, (*mix).killKeeper}
	readerSlow   = &mishapKind{"reader slow", isHarmless, 1, nil, (*mix).slowReader}
	readerStuck  = &mishapKind{"reader stuck", isHarmless, 3, nil, (*mix).stickReader}

	mishapKinds = []*mishapKind{
		{"rank killed", isDeath, 4, nil, (*mix).killRank},
		agentKilled,
		keeperKilled,
		{"ssh killed", isBreakdown, 3, []reach{bySSH}, (*mix).killSSH},
		{"link closed", isBreakdown, 3, []reach{bySSH}, (*mix).closeLink},
		{"link silent", isBreakdown, 3, []reach{bySSH}, (*mix).silenceLink},
		{"agent stalled", isBreakdown, 2, withOtherHosts, (*mix).stallAgent},
		{"mpiexec stalled", isBreakdown, 2, nil, (*mix).stallMpiexec},
		{"mpiexec signalled", isSignal, 2, nil, (*mix).signalMpiexec},
		{"agent signalled", isSignal, 2, withOtherHosts, (*mix).signalAgent},
		{"keeper or helper signalled", isSignal, 1, nil, (*mix).signalKeeperOrHelper},
		{"all signalled", isSignal, 2, nil, (*mix).signalAll},
		{"Ctrl-Z", isHarmless, 2, nil, (*mix).suspend},
		readerStuck,
		readerSlow,
	}
)

func (m *mix) expects(kind *mishapKind) bool {
	return slices.ContainsFunc(m.mishaps, func(p mishap) bool { return p.kind == kind })
}

func (m *mix) admits(kind *mishapKind) bool {
	killsBoth := (kind == agentKilled && m.expects(keeperKilled)) || (kind == keeperKilled && m.expects(agentKilled))
	if killsBoth && m.program.Family != shell { // Nobody would be left on that host to remove the library's files.
		return false
	}
	return kind.needs == nil || slices.Contains(kind.needs, m.reach)
}

func (m *mix) drawMishap() mishap {
	var lots []*mishapKind
	for _, kind := range mishapKinds {
		if m.admits(kind) {
			lots = append(lots, slices.Repeat([]*mishapKind{kind}, kind.weight)...)
		}
	}
	p := mishap{kind: pick(m, lots...), rand: rand.New(rand.NewPCG(m.rand.Uint64(), 0))}
	steps := m.size * (3 + m.rounds)
	if m.has(restartsJob) && m.chance(3) { // It may strike a later attempt.
		steps *= 2
	}
	p.step, p.delay = m.below(steps), m.within(pick(m, 2*time.Millisecond, 50*time.Millisecond))
	if m.chance(8) { // It strikes the launch.
		p.step, p.delay = 0, m.within(150*time.Millisecond)
	}
	p.length = m.within(400 * time.Millisecond)
	if !m.isQuick && m.chance(4) { // It ends at about the time when a silent host is given up, or later.
		p.length = 1500*time.Millisecond + m.within(2*time.Second)
	}
	return p
}

func (m *mix) within(longest time.Duration) time.Duration {
	return time.Duration(m.rand.Int64N(int64(longest)))
}

// A blow is a mishap that has found its victim.
type blow struct {
	mishap
	hosts  []string // These may rightly be blamed for it.
	before history
}

func (m *mix) strike(p mishap) {
	isRunning := m.await(func() bool { return m.history().steps >= p.step }) && m.sleep(p.delay)
	if isRunning {
		p.kind.strike(m, p)
	}
}

func (m *mix) noteBlow(p mishap, hosts ...string) {
	m.noting.Lock()
	defer m.noting.Unlock()
	m.blows = append(m.blows, blow{p, hosts, m.history()})
}

// A victim is a process of the job, with its host.
type victim struct {
	pid  int
	host string
}

// victims finds the job's processes of a role. Those on a real host bear no mark, and are found above its ranks.
func (m *mix) victims(r role) (found []victim) {
	marked := m.processes()
	for _, h := range m.hosts {
		var candidates []process
		if h.wire == nil {
			candidates = slices.DeleteFunc(slices.Clone(marked), func(p process) bool { return m.standInOf(p) != h.standInName() })
		} else {
			candidates = m.aboveRanksOn(h)
		}
		for _, p := range candidates {
			if p.plays(r) && !slices.Contains(found, victim{p.PID, h.name}) {
				found = append(found, victim{p.PID, h.name})
			}
		}
	}
	return found
}

// standInName is the value of SOAK_HOST in the host's processes.
func (h *host) standInName() string {
	if h.isHere {
		return ""
	}
	return h.name
}

// standInOf returns the stand-in host that a process runs on, or "".
func (m *mix) standInOf(p process) string {
	env := p.list("environ")
	for _, h := range m.hosts {
		if slices.Contains(env, "SOAK_HOST="+h.name) {
			return h.name
		}
	}
	return ""
}

// aboveRanksOn returns the keepers of a host's ranks, their agents, and the other children of both.
func (m *mix) aboveRanksOn(h *host) (found []process) {
	all := family()
	for _, l := range m.history().where(func(l *life) bool { return l.host == h.name }) {
		keeper, _ := sys.ReadProcess(l.keeper) // The zero value has no role.
		agent := process{keeper}.parent()
		if !(process{keeper}).plays(isKeeper) {
			continue
		}
		found = append(found, process{keeper})
		if !agent.plays(isAgent) {
			continue
		}
		for _, p := range all {
			if p.PID == agent.PID || p.Parent == agent.PID || p.Parent == keeper.PID {
				found = append(found, p)
			}
		}
	}
	return found
}

// hit waits until there is a victim, and sends it a signal. It returns the victim's pid, or 0 if the job ends first.
func (m *mix) hit(p mishap, s unix.Signal, find func() []victim) (pid int) {
	var found []victim
	isFound := m.await(func() bool {
		found = find()
		return len(found) > 0
	})
	if !isFound {
		return 0
	}
	v := pick(p, found...)
	if p.kind.class == isDeath { // A rank's death is not its host's fault.
		m.noteBlow(p)
	} else {
		m.noteBlow(p, v.host)
	}
	signal(v.pid, s)
	return v.pid
}

func (m *mix) agents() []victim  { return m.victims(isAgent) }
func (m *mix) keepers() []victim { return m.victims(isKeeper) }

func (m *mix) ranks() (found []victim) {
	for _, l := range m.history().lives {
		if m.isAlive(l) {
			found = append(found, victim{l.pid, l.host})
		}
	}
	return found
}

// logins returns each ssh of the job, with the host that it leads to.
func (m *mix) logins() (found []victim) {
	for _, p := range family() {
		args := p.list("cmdline")
		for _, h := range m.otherHosts() {
			if slices.Contains(args, m.file("ssh_config")) && slices.Contains(args, h.name) && p.plays(isSSH) {
				found = append(found, victim{p.PID, h.name})
			}
		}
	}
	return found
}

func (m *mix) killRank(p mishap)    { m.hit(p, unix.SIGKILL, m.ranks) }
func (m *mix) killAgent(p mishap)   { m.hit(p, unix.SIGKILL, m.agents) }
func (m *mix) killKeeper(p mishap)  { m.hit(p, unix.SIGKILL, m.keepers) }
func (m *mix) killSSH(p mishap)     { m.hit(p, unix.SIGKILL, m.logins) }
func (m *mix) signalAgent(p mishap) { m.hit(p, unix.SIGTERM, m.agents) }

// stallAgent lets it go on early if the job ends. It must then clear up as if its link had closed.
func (m *mix) stallAgent(p mishap) {
	pid := m.hit(p, unix.SIGSTOP, m.agents)
	m.sleep(p.length)
	signal(pid, unix.SIGCONT)
}

func (m *mix) closeLink(p mishap) {
	h := pick(p, m.otherHosts()...)
	m.noteBlow(p, h.name)
	h.wire.cut(pick(p, hangUp, reset))
}

func (m *mix) silenceLink(p mishap) {
	h := pick(p, m.otherHosts()...)
	m.noteBlow(p, h.name)
	h.wire.silence()
}

func (m *mix) tellMpiexec(s unix.Signal) {
	_ = m.mpiexec.Process.Signal(s) // It may have ended.
}

func (m *mix) signalMpiexec(p mishap) {
	m.noteBlow(p)
	m.tellMpiexec(unix.SIGTERM)
}

func isHelper(args []string) bool { return filepath.Base(args[0]) == "muster-pmix" }

func (m *mix) signalKeeperOrHelper(p mishap) {
	m.hit(p, unix.SIGTERM, func() []victim { return append(m.keepers(), m.victims(isHelper)...) })
}

// signalAll reaches Muster's processes in any order, as a scheduler does.
func (m *mix) signalAll(p mishap) {
	all := m.victims(func(args []string) bool { return isAgent(args) || isKeeper(args) || isHelper(args) })
	var hosts []string // Until mpiexec has had its own signal, each of these seems to shut down.
	for _, v := range all {
		hosts = append(hosts, v.host)
	}
	m.noteBlow(p, slices.Compact(hosts)...)
	all = append(all, victim{pid: m.mpiexec.Process.Pid})
	gap := pick(p, 0, 5*time.Millisecond, 50*time.Millisecond)
	for _, i := range p.rand.Perm(len(all)) {
		signal(all[i].pid, unix.SIGTERM)
		m.sleep(gap)
	}
}

func (m *mix) stallMpiexec(p mishap) { m.pauseMpiexec(p, unix.SIGSTOP) }
func (m *mix) suspend(p mishap)      { m.pauseMpiexec(p, unix.SIGTSTP) }

// pauseMpiexec waits until it has stopped, as a shell does. A SIGCONT that came before that would be lost.
func (m *mix) pauseMpiexec(p mishap, s unix.Signal) {
	m.pausing.Lock()
	defer m.pausing.Unlock()
	m.noteBlow(p)
	m.tellMpiexec(s)
	m.await(func() bool {
		now, _ := sys.ReadProcess(m.mpiexec.Process.Pid) // The wait ends with the job.
		return now.State == 'T'
	})
	m.sleep(p.length)
	m.tellMpiexec(unix.SIGCONT)
}

func (m *mix) stickReader(p mishap) {
	r := m.pickReader(p)
	r.stuck.Lock()
	defer r.stuck.Unlock()
	m.noteBlow(p)
	m.sleep(p.length)
}
