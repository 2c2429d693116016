package keeper_test

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
)

func TestARankGetsItsStreamsAndItsSocket(t *testing.T) {
	n := newNode(t)
	program := shell(`read in; echo "out $in"; echo err >&2; read pmi <&7; echo "$PMI_FD $pmi" >&7`)
	program.PMISocket = true
	r := n.start(program, keeper.Rank{Stdin: keeper.PipedInput})
	r.send(keeper.Stdin, "a")
	r.says(keeper.Stdout, "out a")
	r.says(keeper.Stderr, "err")
	r.send(keeper.PMI, "b")
	r.says(keeper.PMI, "7 b")
	same(t, "the status", expect[exited](n).status, 0)
	_, err := r.lines[keeper.Stdout].ReadByte()
	same(t, "what follows the output", err, io.EOF) // so the keeper has kept no copy of the rank's end
}

func TestARankGetsItsFolderVariablesAndGroup(t *testing.T) {
	n := newNode(t)
	program := shell(`echo "$SHARED $OWN $GOMAXPROCS"; pwd -P; read _`)
	program.Env, program.Dir = append(program.Env, "SHARED=a"), "/dev"
	for _, own := range []string{"b", "c"} {
		r := n.start(program, keeper.Rank{Env: []string{"OWN=" + own}, Stdin: keeper.PipedInput})
		r.says(keeper.Stdout, "a "+own+" ")
		r.says(keeper.Stdout, "/dev")
		process, _ := sys.ReadProcess(r.pid)
		same(t, "its group", process.Group, r.pid)
		same(t, "its parent", process.Parent, n.keeper.PID())
	}
}

func TestARankHasNoDescriptorsButItsOwnAndThosePassedToMpiexec(t *testing.T) {
	null, err := os.Open(os.DevNull)
	check(t, err)
	defer null.Close()
	passed, err := unix.FcntlInt(null.Fd(), unix.F_DUPFD, 40)
	check(t, err)
	defer unix.Close(passed)

	n := newNode(t)
	n.run(`read _`) // whose descriptors the next must not get
	program := shell(`echo ready >&2; kill -STOP $$`)
	program.MergeStderr = true
	r := n.start(program, keeper.Rank{})
	r.says(keeper.Stdout, "ready")
	awaitState(t, r.pid, "T")
	open := maps.Collect(sys.OpenFiles(r.pid))
	want := map[int]string{0: os.DevNull, 1: open[1], 2: open[1], passed: os.DevNull}
	if !maps.Equal(open, want) {
		t.Errorf("it has %v, want %v", open, want)
	}
	same(t, "the node's ends", r.files.FDs, [...]int{-1, r.files.FDs[keeper.Stdout], -1, -1, -1})
}

func TestTerminals(t *testing.T) {
	if !exists("/dev/ptmx") {
		t.Skip("there are no pseudo-terminals")
	}
	n := newNode(t)
	const script = `read line; [ -t 0 ] && in=yes; [ -t 1 ] && out=yes; echo "$line $in $out $(stty size)"; echo screen >&0; read _`

	r := n.start(shell(script), keeper.Rank{Stdin: keeper.TypedInput, Rows: 5, Columns: 9})
	same(t, "having a terminal", r.files.Terminal, true)
	r.send(keeper.Stdin, "typed")
	r.says(keeper.Stdout, "typed yes  5 9")
	r.says(keeper.Screen, "screen") // and no echo before it

	program := shell(script)
	program.Terminal = true
	r = n.start(program, keeper.Rank{Stdin: keeper.ControllingInput, Rows: 6, Columns: 8})
	r.send(keeper.Stdin, "typed")
	r.says(keeper.Stdout, "typed")
	r.says(keeper.Stdout, "typed yes yes 6 8")
	session, err := unix.Getsid(r.pid)
	check(t, err)
	same(t, "its session", session, r.pid)
}

func TestARankIsBoundAndTheNextIsNot(t *testing.T) {
	cpus, err := sys.This().AllowedCPUs()
	check(t, err)
	if len(cpus) < 2 {
		t.Skip("it takes two CPUs")
	}
	n := newNode(t)
	countCPUs := func(own keeper.Rank) int {
		own.Stdin = keeper.PipedInput
		var mask unix.CPUSet
		check(t, unix.SchedGetaffinity(n.start(shell(`read _`), own).pid, &mask))
		return mask.Count()
	}
	for range 8 { // each forking thread has a turn
		same(t, "a bound rank's count of CPUs", countCPUs(keeper.Rank{CPUs: cpus[1:2]}), 1)
	}
	same(t, "an unbound rank's count of CPUs", countCPUs(keeper.Rank{}), len(cpus))
}

func TestFailedStartsGiveTheirErrno(t *testing.T) {
	folder := t.TempDir()
	for _, test := range []struct {
		path, dir string
		want      syscall.Errno
	}{
		{folder + "/missing", "", unix.ENOENT},
		{"/bin/sh", folder + "/missing", unix.ENOENT},
		{newFile(t, folder+"/forbidden", "true", 0o600), "", unix.EACCES},
		{newFile(t, folder+"/binary", "\x00\x01", 0o700), "", unix.ENOEXEC},
	} {
		for _, throughStub := range []bool{false, true} {
			t.Run(fmt.Sprint(filepath.Base(test.path), throughStub), func(t *testing.T) {
				n := newNode(t)
				id := n.orderStart(&keeper.Program{Path: test.path, Args: []string{"x"}, Dir: test.dir, Debuggable: throughStub}, keeper.Rank{})
				same(t, "the failure", expect[startFailed](n), startFailed{id, test.want})
				n.end(unix.SIGTERM, 0)
				expect[gone](n) // and no exit
			})
		}
	}
}

func TestAScriptNeedsNoFirstLine(t *testing.T) {
	folder := t.TempDir()
	newFile(t, folder+"/script", `echo "$1"; read _`, 0o700)
	n := newNode(t)
	for _, throughStub := range []bool{false, true} {
		program := &keeper.Program{Path: "./script", Args: []string{"script", "a b"}, Dir: folder, Debuggable: throughStub}
		n.start(program, keeper.Rank{Stdin: keeper.PipedInput}).says(keeper.Stdout, "a b")
	}
}

func TestAHeldRankIsStoppedInItsOwnProgram(t *testing.T) {
	n := newNode(t)
	program := shell(`echo ran`)
	program.Debuggable, program.Held = true, true
	r := n.start(program, keeper.Rank{})
	awaitState(t, r.pid, "T")
	process, _ := sys.ReadProcess(r.pid)
	same(t, "its name", process.Name, "sh")
	n.signal(r.id, unix.SIGCONT)
	r.says(keeper.Stdout, "ran")
}

func TestAnExitHasItsStatusAndUsage(t *testing.T) {
	n := newNode(t)
	r := n.run(`big=$(head -c 33000000 /dev/zero | tr '\0' x); exit 3`)
	exit := expect[exited](n)
	same(t, "the id", exit.id, r.id)
	same(t, "the status", exit.status.ExitStatus(), 3)
	if use := exit.usage; use.CPU < time.Millisecond || use.CPU > time.Minute || use.PeakMemory < 33e6 || use.PeakMemory > 1e9 {
		t.Errorf("it has used %+v", use)
	}
}

// A rank can be reaped before the thread that forked it has learnt its process id.
func TestEveryQuickRankStartsAndThenExitsOnce(t *testing.T) {
	const ranks = 200
	n := newNode(t)
	program := &keeper.Program{Path: testenv.RequireTool(t, "true"), Args: []string{"true"}, MergeStderr: true}
	for range keeper.Window {
		n.orderStart(program, keeper.Rank{})
	}
	running := map[keeper.ID]bool{}
	for range 2 * ranks {
		switch event := n.next().(type) {
		case started:
			sys.Close(event.files.FDs[keeper.Stdout])
			running[event.id] = true
			if n.lastID < ranks {
				n.orderStart(program, keeper.Rank{})
			}
		case exited:
			same(t, "having started before its exit", running[event.id], true)
			delete(running, event.id)
		default:
			t.Fatalf("heard %T%+v", event, event)
		}
	}
}
