package soak

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
)

// A mixRun is what a mix has once it runs.
type mixRun struct {
	mpiexec *exec.Cmd
	status  int // It is negative for a signal.
	hasHung bool

	stdin   *os.File  // It is nil, or shares its position with mpiexec's stdin.
	stderr  *reader   // No mishap makes this one stuck.
	readers []*reader // One reads stdout, and any others read the ranks' named pipes.

	pausing sync.Mutex // A mishap holds this while it has mpiexec stopped.
	noting  sync.Mutex // This guards blows.
	blows   []blow
}

func (m *mix) run() {
	m.start()
	var meanwhile sync.WaitGroup
	for _, each := range m.mishaps {
		meanwhile.Go(func() { m.strike(each) })
	}
	if m.has(restartsJob) || m.has(restartsRanks) {
		meanwhile.Go(m.watchAttempts)
	}
	m.wait()
	meanwhile.Wait()
	m.judge()

	m.count(m.row, jobsRun)
	m.countStyle(string(m.reach))
	if len(m.blows) > 0 {
		m.count(m.row, strikes)
	}
	for _, b := range m.blows {
		m.countMishap(b.kind.name)
		m.tell("%s after step %d, on hosts %v; if it lasts, then for %v", b.kind.name, b.before.steps, b.hosts, b.length)
	}
	if len(m.findings) > 0 {
		m.report()
	}
	m.cleanUp()
}

func (m *mix) start() {
	check(os.WriteFile(m.file("journal"), nil, 0o666))
	if m.reach == bySSH {
		m.layWires()
	}
	m.mpiexec = m.command(append([]string{m.path("bin/mpiexec")}, m.options...)...)
	m.mpiexec.Dir, m.mpiexec.Env = m.file("litter"), append(m.mpiexec.Env, m.variables...)
	m.mpiexec.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	m.openStdin()
	if m.stdin != nil {
		m.mpiexec.Stdin = m.stdin
	}
	stdout := readPipe()
	m.stderr, m.readers = readPipe(), []*reader{stdout}
	m.mpiexec.Stdout, m.mpiexec.Stderr = stdout.writeEnd, m.stderr.writeEnd
	if m.has(ownPipes) {
		check(os.Mkdir(m.file("out"), 0o777))
		for rank := range m.size {
			m.readers = append(m.readers, readNamedPipe(m.file(fmt.Sprint("out/0.", rank))))
		}
	}
	check(m.mpiexec.Start())
}

// layWires puts them at the head's address in the cluster, since under -fanout one node logs in to the other.
func (m *mix) layWires() {
	var config []byte
	for _, h := range m.otherHosts() {
		h.wire = newWireAt("head", h.name+":22")
		config = fmt.Appendf(config, "Host %s\nHostName head\nPort %d\nKexAlgorithms curve25519-sha256\n", h.name, h.wire.address().Port)
	}
	check(os.WriteFile(m.file("ssh_config"), config, 0o600))
}

func (m *mix) otherHosts() []*host {
	return slices.DeleteFunc(slices.Clone(m.hosts), func(h *host) bool { return h.isHere })
}

// The input of a mix is more than its ranks read, and fits in the smallest pipe.
const (
	inputLineSize = 64
	inputSize     = 4096
)

func (m *mix) openStdin() {
	input := []byte(strings.Repeat(strings.Repeat("x", inputLineSize-1)+"\n", inputSize/inputLineSize))
	switch {
	case m.has(stdinFile):
		check(os.WriteFile(m.file("input"), input, 0o666))
		m.stdin = must(os.Open(m.file("input")))
	case m.has(stdinPipe):
		readEnd, writeEnd, err := os.Pipe()
		check(err)
		must(writeEnd.Write(input))
		writeEnd.Close()
		m.stdin = readEnd
	}
}

// wait makes an mpiexec that hangs show its goroutines.
func (m *mix) wait() {
	overdue := time.AfterFunc(testenv.Patience, func() {
		_ = m.mpiexec.Process.Signal(unix.SIGABRT) // It may have ended just now.
		_ = m.mpiexec.Process.Signal(unix.SIGCONT)
	})
	m.status = awaitStatus(m.mpiexec)
	m.hasHung = !overdue.Stop()
	close(m.over)
}

// sleep reports whether the job has outlasted the pause.
func (m *mix) sleep(pause time.Duration) bool {
	select {
	case <-m.over:
		return false
	case <-time.After(pause):
		return true
	}
}

// await reports whether something came true while the job ran.
func (m *mix) await(isTrue func() bool) bool {
	for !isTrue() {
		isRunning := m.sleep(5 * time.Millisecond)
		if !isRunning {
			return false
		}
	}
	return true
}

func (m *mix) history() history { return readHistory(m.file("journal")) }

func (m *mix) isAlive(l *life) bool {
	p, _ := sys.ReadProcess(l.pid) // Neither the zero value nor a zombie bears the mark.
	return process{p}.has("SOAK_TRIAL=" + m.mark)
}

func (m *mix) report() {
	details := []string{
		fmt.Sprintf("features: %q", m.features),
		fmt.Sprintf("%s: status %d", strings.ReplaceAll(m.mpiexec.String(), m.path("bin")+"/", ""), m.status),
		fmt.Sprintf("stderr: %.6000q", m.stderr.text.String()),
		fmt.Sprintf("journal: %.6000q", must(os.ReadFile(m.file("journal")))),
	}
	m.printFindings(string(m.reach), details)
}

func (m *mix) resetWires() {
	for _, h := range m.hosts {
		if h.wire != nil {
			h.wire.cut(reset)
		}
	}
}

func (m *mix) cleanUp() {
	m.resetWires()
	if m.stdin != nil {
		m.stdin.Close()
	}
	check(os.RemoveAll(m.file("")))
}
