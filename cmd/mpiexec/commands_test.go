package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

// commands are what a script can do beyond testscript's own commands.
var commands = map[string]func(*testscript.TestScript, bool, []string){
	// exits STATUS PROGRAM [ARG...] is start and then finish.
	"exits": command(2, (*session).exits),
	// timesout PATTERN PROGRAM [ARG...] runs it with an ever longer MPIEXEC_TIMEOUT, until its stderr shows that the ranks got far enough.
	"timesout": command(2, (*session).timesOut),
	// start PROGRAM [ARG...] runs a program in the background, in a process group of its own.
	"start": command(1, (*session).start),
	// finish STATUS waits for that program, checks its status as a shell would give it, and sets stdout and stderr.
	// It fails if any process of the script lives on.
	"finish": command(1, (*session).finish),
	// await FILE... waits until each file holds a whole line.
	"await": command(1, (*session).await),
	// signal NAME mpiexec|group|keeper|pmix signals the started program, its process group, its keeper or its PMIx helper.
	"signal": command(2, (*session).signal),
	// stopped waits until a signal has stopped the started program.
	"stopped": command(0, (*session).awaitStop),
	// ask PATTERN ARG... runs `mpiexec -status PID ARG...` for the started program until its output matches, and sets stdout.
	"ask": command(1, (*session).ask),
	// listeners prints the address of each TCP listener of the started program, as /proc/net/tcp spells it.
	"listeners": command(0, (*session).listeners),
	// anyorder FILE checks that stdout has the lines of the file, in any order.
	"anyorder": command(1, (*session).anyOrder),
	// need root|mpi|mpi-port|mpi-spawn|slurm-pmi2 skips the script without it. $PROBE is then probe.c or slurm.c, built.
	// need pmix builds the PMIx helper. So does need openmpi, which sets $PROBE and $OPENMPI_BIN for the first Open MPI.
	// need heat builds examples/checkpoint as $PROBE, need debuggers looks for gdb and eu-stack, and need lstopo for that.
	// need python sets $PYTHON, which has mpi4py and has no py-spy beside it, and $PY_SPY.
	"need": command(1, (*session).need),
	// unprivileged starts later programs as an ordinary user: if the tests run as root, one with no other processes.
	"unprivileged": command(0, (*session).unprivileged),
	// deadfolder DIR makes a folder that never answers, as one of a file server that is down. Without root it skips the script.
	"deadfolder": command(1, (*session).deadFolder),
	// cap MEGABYTES SECONDS limits the memory and the CPU time of each later process. Under the race detector it skips the script.
	"cap": command(2, (*session).limitResources),
}

// A session is the state of one script.
type session struct {
	t         testing.TB
	ts        *testscript.TestScript
	bin, work string
	user      *syscall.Credential
	wrapper   []string
	patience  time.Duration // for one command

	started        *exec.Cmd
	stdout, stderr strings.Builder
}

type sessionKey struct{}

func command(leastArgs int, do func(*session, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("this command takes no ! and at least %d arguments", leastArgs)
		}
		s := ts.Value(sessionKey{}).(*session)
		s.ts = ts
		do(s, args)
	}
}

func (s *session) exits(args []string) {
	s.start(args[1:])
	s.finish(args)
}

func (s *session) start(args []string) {
	if s.started != nil {
		s.ts.Fatalf("%s has not had its finish", s.started)
	}
	// By way of env, the program is looked up on the script's PATH, and a script sets variables as in a shell.
	cmd := exec.Command("env", slices.Concat(s.wrapper, args)...)
	cmd.Dir = s.work
	for _, name := range []string{"PATH", "WORK", "HOME", "TMPDIR", "GORACE"} {
		cmd.Env = append(cmd.Env, name+"="+s.ts.Getenv(name))
	}
	if libraries := os.Getenv("LD_LIBRARY_PATH"); libraries != "" { // many an MPI installation needs it
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+libraries)
	}
	s.stdout.Reset()
	s.stderr.Reset()
	cmd.Stdout, cmd.Stderr = &s.stdout, &s.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.user}
	s.ts.Check(cmd.Start())
	s.started = cmd
}

func (s *session) finish(args []string) {
	var hung []process
	killed := make(chan struct{})
	watchdog := time.AfterFunc(s.patience, func() {
		hung = s.remains()
		killAll(hung)
		close(killed)
	})
	status, err := s.wait()
	if !watchdog.Stop() {
		<-killed
	}
	_, _ = fmt.Fprint(s.ts.Stdout(), s.stdout.String()) // both are buffers
	_, _ = fmt.Fprint(s.ts.Stderr(), s.stderr.String())
	s.ts.Check(err)
	if hung != nil {
		s.ts.Fatalf("still running after %v: %v", s.patience, hung)
	}
	if strings.Contains(s.stderr.String(), "WARNING: DATA RACE") { // one in the keeper does not change the status
		s.ts.Fatalf("the race detector found a race")
	}
	if strconv.Itoa(status) != args[0] {
		s.ts.Fatalf("exit status %d, want %s", status, args[0])
	}
	s.ts.Check(eventually(func() error {
		if left := s.remains(); left != nil {
			return fmt.Errorf("left behind: %v", left)
		}
		return nil
	}))
}

// wait returns once the started program has ended and its output has too.
func (s *session) wait() (status int, err error) {
	cmd := s.started
	s.started = nil
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	}
	if ended := cmd.ProcessState.Sys().(syscall.WaitStatus); ended.Signaled() {
		return 128 + int(ended.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// killRemains cleans up after a script that failed half way.
func (s *session) killRemains() {
	killAll(s.remains())
	if s.started != nil {
		status, err := s.wait()
		s.t.Errorf("no finish: status %d, error %v\n[stdout]\n%s[stderr]\n%s", status, err, &s.stdout, &s.stderr)
	}
}

func (s *session) await(files []string) {
	for _, file := range files {
		_, err := awaitFile(s.ts.MkAbs(file))
		s.ts.Check(err)
	}
}

func (s *session) signal(args []string) {
	sig, pid := unix.SignalNum("SIG"+args[0]), s.started.Process.Pid
	if sig == 0 {
		s.ts.Fatalf("unknown signal %s", args[0])
	}
	switch args[1] {
	case "mpiexec":
	case "group":
		pid = -pid
	case "keeper", "pmix":
		all := s.remains()
		at := slices.IndexFunc(all, func(p process) bool { return p.parent == pid && p.args[0] == "muster-"+args[1] })
		if at < 0 {
			s.ts.Fatalf("no child of %d is muster-%s: %v", pid, args[1], all)
		}
		pid = all[at].pid
	default:
		s.ts.Fatalf("unknown target %s", args[1])
	}
	s.ts.Check(unix.Kill(pid, sig))
}

func (s *session) awaitStop([]string) {
	s.ts.Check(unix.Waitid(unix.P_PID, s.started.Process.Pid, nil, unix.WSTOPPED, nil))
}

func (s *session) timesOut(args []string) {
	for limit := 250 * time.Millisecond; limit < s.patience/2; limit *= 2 {
		s.exits(append([]string{"124", "MPIEXEC_TIMEOUT=" + limit.String()}, args[1:]...))
		if regexp.MustCompile("(?m)" + args[0]).MatchString(s.stderr.String()) {
			return
		}
	}
	s.ts.Fatalf("no match for %#q in stderr, however long the timeout", args[0])
}

func (s *session) ask(args []string) {
	words := append([]string{"-status", strconv.Itoa(s.started.Process.Pid)}, args[1:]...)
	s.ts.Check(eventually(func() error {
		cmd := exec.Command(filepath.Join(s.bin, "mpiexec"), words...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
		output, _ := cmd.CombinedOutput() // it fails until the job listens
		if !regexp.MustCompile("(?m)" + args[0]).Match(output) {
			return fmt.Errorf("no match in:\n%s", output)
		}
		_, err := s.ts.Stdout().Write(output)
		return err
	}))
}

func (s *session) listeners([]string) {
	addresses, err := tcpListeners(s.started.Process.Pid)
	s.ts.Check(err)
	_, _ = fmt.Fprint(s.ts.Stdout(), strings.Join(addresses, "\n"))
}

func (s *session) anyOrder(args []string) {
	sorted := func(file string) []string { return slices.Sorted(strings.Lines(s.ts.ReadFile(file))) }
	if diff := cmp.Diff(sorted(args[0]), sorted("stdout")); diff != "" {
		s.ts.Fatalf("sorted lines differ (-%s +stdout):\n%s", args[0], diff)
	}
}

func (s *session) need(args []string) {
	switch args[0] {
	case "root":
		if os.Geteuid() != 0 {
			s.t.Skip("needs root, to act as another user")
		}
	case "mpi", "mpi-port", "mpi-spawn":
		s.ts.Setenv("PROBE", requireProbe(s.t, args[0]))
	case "heat":
		requireProbe(s.t, "mpi")
		s.ts.Setenv("PROBE", testenv.BuildMPI(s.t, "../../examples/checkpoint/heat.c"))
	case "debuggers":
		testenv.RequireTool(s.t, "gdb")
		testenv.RequireTool(s.t, "eu-stack")
	case "python":
		s.ts.Setenv("PYTHON", testenv.PythonWithMPI(s.t))
		s.ts.Setenv("PY_SPY", testenv.PySpy(s.t))
	case "lstopo":
		testenv.RequireTool(s.t, "lstopo-no-graphics")
	case "pmix":
		testenv.PMIxHelper(s.t)
	case "openmpi":
		useOpenMPI(s.t, testenv.OpenMPIs(s.t)[0], s.ts.Setenv)
	case "slurm-pmi2":
		s.ts.Setenv("PROBE", requireSlurmRank(s.t, s.work))
	default:
		s.ts.Fatalf("unknown need %s", args[0])
	}
}

func (s *session) deadFolder(args []string) { testenv.DeadFolder(s.t, s.ts.MkAbs(args[0]), s.ts.Defer) }

var usersTaken atomic.Uint32

func (s *session) unprivileged([]string) {
	if os.Geteuid() != 0 {
		return
	}
	// Debian and systemd give the ids from 60578 to 61183 to nobody. The kernel counts processes by user.
	id := 60600 + usersTaken.Add(1)%500
	s.user = &syscall.Credential{Uid: id, Gid: id}
	s.ts.Check(os.Chmod(filepath.Dir(s.work), 0o755))
	s.ts.Check(os.Chown(s.work, int(id), int(id)))
}

func (s *session) limitResources(args []string) {
	if testenv.Race() {
		s.t.Skip("the race detector needs more than any cap allows")
	}
	s.wrapper = []string{"limit", "cpu-seconds", args[1], "limit", "megabytes", args[0], "env"}
	// The cap bounds the work. The clock must leave room for all of it, even on busy CPUs.
	cpu, err := time.ParseDuration(args[1] + "s")
	s.ts.Check(err)
	s.patience = patience + 2*cpu
}
